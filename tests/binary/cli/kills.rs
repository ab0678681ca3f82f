//! A broker that is killed in the middle of a purge, a move or a retry.

use super::*;

const SOURCE: &str = "ActiveMQ.DLQ";

/// `line` is to take all but the first message of the source; `keeps` says if they go to `orders`.
async fn survives_a_kill(line: &str, keeps: bool) {
    // The command may be over before the kill. More messages make that less likely.
    for count in [10_000, 20_000, 40_000, 80_000, 160_000] {
        let server = Server::start();
        server.ok("create orders");
        server.write_numbered(
            count,
            json!({"destination": SOURCE, "original_destination": "orders"}),
        );
        server.ok("import numbered.jsonl");
        let line = format!("{line} --selector 'n > 0' --yes");
        let command = server.start_command(&line);
        until(async || server.count(SOURCE, "dequeued").await > 0).await;
        let folder = server.kill();
        let ran = Ran::end(command);

        let server = Server::start_in(folder, &ANY_PORTS);
        let left = server.texts(SOURCE);
        let first_left = count + 1 - left.len();
        assert!(left == numbers((0..1).chain(first_left..count)), "{} are left", left.len());
        assert!(server.texts("orders") == numbers((1..first_left).filter(|_| keeps)));
        if first_left == 1 || first_left == count {
            continue;
        }
        assert!(matches!(ran.status, Some(3 | 7)), "{ran:?}");
        assert_says(&ran.err, "run it again for the rest");
        assert_eq!(server.json(&line)["count"], count - first_left);
        assert_eq!(server.texts(SOURCE), ["0"]);
        assert!(server.texts("orders") == numbers((1..count).filter(|_| keeps)));
        return;
    }
    panic!("no kill came half way");
}

#[tokio::test]
async fn a_purge_deletes_only_what_it_picked() {
    survives_a_kill("purge ActiveMQ.DLQ", false).await;
}

#[tokio::test]
async fn a_move_loses_and_doubles_nothing() {
    survives_a_kill("move ActiveMQ.DLQ orders", true).await;
}

#[tokio::test]
async fn a_retry_loses_and_doubles_nothing() {
    survives_a_kill("retry", true).await;
}
