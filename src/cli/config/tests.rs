use std::time::Duration;

use super::*;
use crate::{Permission, Redelivery, Role, User, WhenFull};

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("etc/postino.toml")).map_err(|error| error.to_string())
}

fn documented_example() -> &'static str {
    let page = include_str!("../../../docs/configuration.md");
    page.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_documented_example_means_what_it_says() {
    let orders = Policy {
        max_messages: Some(100_000),
        max_bytes: None,
        when_full: WhenFull::Refuse,
        dead_letter_queue: "failed.orders".into(),
        expiry_queue: Some("expired.orders".into()),
        redelivery: Redelivery {
            attempts: 5,
            delay: Duration::from_millis(500),
            back_off: 2.0,
            max_delay: Duration::from_secs(90),
        },
    };
    let prices = Policy { max_bytes: Some(1_500_000_000), ..Policy::default() };
    let expected = Config {
        data: "/var/lib/postino".into(),
        listen: vec!["127.0.0.1:61616".into(), "[::1]:61616".into()],
        admin: "127.0.0.1:8161".into(),
        admin_hosts: Vec::new(),
        limits: Limits { message_bytes: 10 << 20, memory_bytes: 512 << 20, ..Limits::default() },
        policies: vec![
            (Destination::queue("orders.>"), orders),
            (Destination::topic("prices.*"), prices),
        ],
        log_format: LogFormat::Json,
        auto_create: false,
        destinations: vec![Destination::queue("orders.new"), Destination::topic("prices.tea")],
        subscriptions: vec![
            DurableSubscription::new("dear", "prices.*").client_id("audit").selector("price > 10"),
        ],
        ..Config::default()
    };
    assert_eq!(parse(documented_example()), Ok(expected));
}

/// With a real hash in the place of the shortened ones.
fn documented_users() -> String {
    let page = include_str!("../../../docs/security.md");
    let blocks = page.split("```toml\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    blocks.collect::<String>().replace("$argon2id$...", HASH)
}

const HASH: &str = "$argon2id$v=19$m=8,t=1,p=1$c2FsdHNhbHQ$AAAAAAAAAAAAAAAAAAAAAA";

#[test]
fn the_documented_users_are_what_they_seem() {
    let Config { access, tls, .. } = parse(&documented_users()).unwrap();
    let shop = Role::new()
        .grant(Permission::Send, Destination::queue("orders.>"))
        .grant(Permission::Consume, Destination::topic("prices.*"))
        .grant(Permission::Create, Destination::queue("orders.>"))
        .grant(Permission::Create, Destination::new(crate::DestinationKind::TempQueue, ">"));
    let till = User::new().password_hash(HASH).role("listener").client_id("till-7");
    assert_eq!(access.roles["shop"], shop);
    assert_eq!(access.users["till"], till.subscription("prices", "prices.*"));
    assert_eq!(tls, Some(Tls::new("etc/broker.pem", "etc/broker.key")));
}

#[test]
fn what_is_shown_reads_back_the_same_but_for_secrets() {
    let odd =
        "limits = { xa_bytes = 1001, connections = 3 }\n[user.'a \"b\".c']\ncertificate = true";
    let origins = ["websocket_origins = []", "websocket_origins = ['https://a.example:443', '*']"];
    for text in [documented_example(), &documented_users(), odd, origins[0], origins[1]] {
        let read = |text: &str| Config::parse(text, Path::new("/etc/postino.toml")).unwrap();
        let config =
            read(&format!("{}{text}", if text.contains("data =") { "" } else { "data = '/d'\n" }));
        let shown = show::document(&config).to_string();
        assert!(!shown.contains("argon2"), "{shown}");
        assert_eq!(read(&shown.replace("(hidden)", HASH)), config, "{shown}");
    }
}

#[test]
fn every_limit_is_shown() {
    let shown = show::document(&Config::default());
    let count = format!("{:?}", Limits::default()).matches(':').count();
    assert_eq!(shown["limits"].as_table().unwrap().len(), count);
}

#[test]
fn a_change_that_no_reload_makes_is_named() {
    let new = parse("admin = '127.0.0.1:1'\nqueues = ['q']\nlimits.connections = 5").unwrap();
    assert!(new.needing_restart(&Config::default()).iter().eq(["admin", "limits"]));
}

#[test]
fn the_default_ports_are_activemqs_on_loopback() {
    let Config { listen, admin, .. } = Config::default();
    assert_eq!((&*listen[0], &*admin), ("127.0.0.1:61616", "127.0.0.1:8161"));
}

#[test]
fn every_limit_is_documented_with_its_default() {
    let rows = include_str!("../../../docs/limits.md").lines().filter_map(|row| {
        let [_, _, default, key, ..] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let value =
            if default.contains(' ') { format!("{default:?}") } else { default.replace(',', "") };
        Some((key.strip_prefix('`')?.strip_suffix('`')?, value))
    });
    let rows: Vec<_> = rows.collect();
    assert_eq!(rows.len(), format!("{:?}", Limits::default()).matches(':').count());
    for (key, default) in rows {
        assert_eq!(parse(&format!("limits.{key} = {default}")), Ok(Config::default()), "{key}");
        let limits = parse(&format!("limits.{key} = 7")).unwrap().limits;
        assert!(format!("{limits:#?}").contains(&format!(" {key}: 7,")), "{key}");
    }
}

#[test]
fn an_empty_file_is_the_defaults() {
    assert_eq!(parse(""), Ok(Config::default()));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    for text in [documented_example(), "admin = '127.0.0.1:1'\n\n[limits]\nmessage_bytes = 0\n"] {
        assert_eq!(parse(&format!("\u{FEFF}{}", text.replace('\n', "\r\n"))), parse(text));
    }
}

#[test]
fn a_relative_folder_starts_at_the_file() {
    assert_eq!(parse("data = 'store'").unwrap().data, Path::new("etc/store"));
}

#[test]
fn sizes_are_read_as_people_write_them() {
    for (size, bytes) in [("4096", 4096), ("'4 kib'", 4096), ("'4K'", 4000), ("'0.5MiB'", 1 << 19)]
    {
        let limits = parse(&format!("limits.memory_bytes = {size}")).unwrap().limits;
        assert_eq!(limits.memory_bytes, bytes, "{size}");
    }
}

#[test]
fn a_mistake_names_its_line() {
    const POLICY: &str = "[[policy]]\nqueue = 'q'\n";
    // Each is on the last line.
    let mistakes = [
        ("data = 'x'\n", "store = 'postgres://h/d'", "give data or store"),
        ("", "store = 'mysql://h/d'", "write it as postgres://"),
        ("", "dta = 'x'", "unknown field `dta`: did you mean `data`?"),
        ("", "xyzzy = 'x'", "unknown field `xyzzy`, expected one of `data`"),
        ("[limits]\n", "listen = []", "above the first [table]"),
        ("", "listen = '127.0.0.1:1'", "between [ and ]"),
        ("", "log_format = 'JSON'", "did you mean `json`?"),
        ("", "anonymous = ['admins']", "did you mean `admin`?"),
        ("", "queues = ['a.*']", "name one destination"),
        ("", "data\u{A0}= 'x'", "U+00A0: replace it with a plain space"),
        ("", "data = \u{201C}x\u{201D}", "a straight quote"),
        ("[[policy]]\n", "queue = 'orders '", "ends with a space"),
        ("", "[role.admin]", "built in"),
        ("[role.r]\n", "send = ['orders']", "must start with queue://"),
        ("[role.r]\n", "send = ['queue://orders*']", "whole segments"),
        ("[role.r]\n", "send = ['temp-queue://ID:1']", "grant all of them"),
        ("[role.r]\n", "subscribe = ['queue://q']", "on a topic"),
        ("", "[user.anna]", "needs a password"),
        ("[user.anna]\n", "password = 'secret'", "did you mean `password_hash`?"),
        ("[user.anna]\n", "password_hash = 'secret'", "`postino user hash`"),
        ("[role.shop]\n[user.anna]\n", "roles = ['shpo']", "did you mean `shop`?"),
        ("", "user.'a:b'.certificate = true", "without a colon"),
        (
            "user.a = { certificate = true, client_id = 'c' }\n",
            "user.b = { certificate = true, client_id = 'c' }",
            "fixed for the user \"a\"",
        ),
        ("", "subscription = [{ name = 'n', topic = 't' }]", "needs a client_id"),
        (
            "[[subscription]]\nname = 'n'\ntopic = 't'\nshared = true\n",
            "selector = 'a ='",
            "selector",
        ),
        ("[[subscription]]\nname = 'n'\ntopic = 't'\n", "user = 'x'", "not in the file"),
        ("", "tls = { certificate = 'c' }", "`key`"),
        ("", "data = ''", "name of a folder"),
        ("", "data = x", "quoted"),
        ("", "listen = []", "needs an address"),
        ("listen = [\n'127.0.0.1:1',\n", "'61616']", "host:port"),
        ("admin = '127.0.0.1:1'\n", "admin = '127.0.0.1:2'", "duplicate key"),
        ("[limits]\n", "message_size = 1", "`message_bytes`"),
        ("[limits]\n", "message_bytes = 'lots'", "\"lots\""),
        ("[limits]\n", "message_bytes = '1,5 MiB'", "\"1,5 MiB\""),
        ("[limits]\n", "message_bytes = -1", "-1"),
        ("[limits]\n", "message_bytes = '2GiB'", "1 GiB at most"),
        ("[limits]\n", "transaction_bytes = 0", "above 0"),
        ("", "[[policy]]", "either `queue` or `topic`"),
        ("[[policy]]\n", "queue = ' '", "a name or a pattern"),
        ("[[policy]]\n", "queue = 'orders*'", "whole segments"),
        (POLICY, "max_messages = 0", "leave it out"),
        (POLICY, "max_messages = '1k'", "\"1k\""),
        (POLICY, "when_full = 'drop'", "unknown variant `drop`: did you mean `drop-oldest`?"),
        (POLICY, "dead_letter_queue = 'dead.>'", "name one destination"),
        (POLICY, "expiry_queue = ''", "needs a name"),
        (POLICY, "redelivery = 3", "attempts = 3"),
        (POLICY, "redelivery.attempts = 0", "at least 1"),
        (POLICY, "redelivery.back_off = nan", "at least 1"),
        (POLICY, "redelivery.delay = 5", "a duration"),
        (POLICY, "redelivery.delay = '5'", "a duration"),
        (POLICY, "redelivery.dely = '5s'", "`delay`"),
        (
            "[[policy]]\nqueue = 'a,b'\n[[policy]]\n",
            "queue = 'b'",
            "queue://b has a policy already",
        ),
    ];
    for (before, wrong, problem) in mistakes {
        let error = parse(&format!("# postino\n{before}{wrong}\n")).unwrap_err();
        let place = format!("etc/postino.toml, line {}: ", before.lines().count() + 2);
        assert!(error.starts_with(&place) && error.contains(problem), "{wrong}: {error}");
    }
}
