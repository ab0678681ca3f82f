//! Finding the broker, and logging in.

use rcgen::{CertificateParams, DnType, KeyPair};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::*;

#[tokio::test]
async fn a_wrong_url_is_told_from_a_refusal() {
    let server = Server::start();
    // It holds a port, and does not listen.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(ANY_PORT.parse().unwrap()).unwrap();
    let closed = format!("http://{}", closed.local_addr().unwrap());
    server.run(&format!("status --url {closed}")).fails(3, "start one with `postino serve`");
    server.run(&format!("status --url https://{}", server.admin)).fails(3, "https");
    server.run(&format!("status --url {}", server.admin)).fails(2, "write it as http://");
    let ran = server.run(&format!("status --url http://anna:secret@{}", server.admin));
    assert!(!ran.fails(2, "--user").err.contains("secret"));
    server.run("status --user anna").fails(2, "set POSTINO_PASSWORD");
    Ran::of(
        server.command("status").env("ALL_PROXY", closed).env("NO_PROXY", "").env("no_proxy", ""),
    )
    .ok();
}

/// On TLS alone. Anna is an admin with a password, and Bruno may only browse, by certificate.
fn secured() -> Server {
    let folder = TempDir::new().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    for name in ["broker", "bruno"] {
        let mut subject = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        subject.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        write(&format!("{name}.pem"), &subject.self_signed(&key).unwrap().pem());
        write(&format!("{name}.key"), &key.serialize_pem());
    }
    write("password", "\u{feff}sesame\r\n");
    write(
        "postino.toml",
        "tls = { certificate = 'broker.pem', key = 'broker.key', client_ca = 'bruno.pem' }\n\
         [role.reader]\nbrowse = ['queue://>']\n\
         [user.bruno]\ncertificate = true\nroles = ['reader']\n",
    );
    let mut add = Command::new(BINARY);
    add.args(["user", "add", "anna", "--role", "admin"]).current_dir(&folder);
    Ran::of(add.stdin(File::open(folder.path().join("password")).unwrap())).ok();
    Server::start_in(folder, &["--listen", "ssl://127.0.0.1:0", "--admin", "https://127.0.0.1:0"])
}

#[test]
fn a_password_or_a_certificate_logs_in_over_tls() {
    let server = secured();
    let run = |password, line: &str| {
        let mut command = server.command(line);
        command.env("POSTINO_URL", format!("https://{}", server.admin));
        Ran::of(command.env("POSTINO_CA", "broker.pem").env("POSTINO_PASSWORD", password))
    };
    run("", "status").fails(4, "needs a login");
    run("wrong", "status --user anna").fails(4, "check --user and POSTINO_PASSWORD");
    run("sesame", "status --user anna --ca bruno.pem").fails(3, "--ca");
    run("sesame", "status --user anna --ca password").fails(1, "PEM");
    run("sesame", "send orders one two --user anna").ok();
    assert_eq!(run("sesame", "receive orders --user anna").ok(), "one");

    let bruno = |line| run("", &format!("{line} --certificate bruno.pem --key bruno.key"));
    assert_says(&bruno("browse orders").ok(), "two");
    bruno("purge orders --yes").fails(4, "admin");
    bruno("receive orders").fails(4, "consume");
    run("", "status --certificate bruno.pem --key broker.key").fails(1, "certificate");
}

#[test]
fn receive_takes_nothing_from_another_broker_than_the_url_names() {
    let (server, other) = (Server::start(), Server::start());
    other.ok("send orders theirs");
    let receive = format!("receive orders --listener tcp://{}", other.addresses[0]);
    server.run(&receive).fails(2, "is not the broker that --url names");
    assert_eq!(other.ok(&receive), "theirs");
}
