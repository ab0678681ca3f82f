//! A chat in the terminal. Each fan hears only its own team, never itself, and what it missed.
//!
//! ```text
//! postino serve
//! cargo run --example team_chat anna reds [URL]
//! cargo run --example team_chat bruno reds [URL]
//! ```

use std::{env, error::Error, io, thread};

use postino::{AckMode, ConnectOptions, Message, Value};
use tokio::sync::mpsc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let (Some(name), Some(team)) = (arguments.next(), arguments.next()) else {
        return Err("usage: team_chat NAME TEAM [URL]".into());
    };
    let url = arguments.next().unwrap_or_else(|| "tcp://127.0.0.1:61616".into());

    let connection = ConnectOptions::new().client_id(&name).connect(url).await?;
    let chat = connection.session(AckMode::Client).await?.topic("chat");
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    // By name and not with `no_local`, so that it holds for earlier connections too.
    let selector =
        format!("TEAM = {} AND (FAN IS NULL OR FAN <> {})", quoted(&team), quoted(&name));
    let mut ears = chat.consumer().durable("season-ticket").selector(selector).start().await?;
    println!("You are {name}, with the {team}. Type to talk; Ctrl-D leaves.");

    let mut keyboard = lines();
    loop {
        tokio::select! {
            line = keyboard.recv() => {
                let Some(words) = line else { break };
                chat.send(Message::text(words).property("TEAM", &*team).property("FAN", &*name)).await?;
            }
            heard = ears.receive() => {
                let heard = heard?;
                let fan = heard.property("FAN");
                println!("{}: {}", fan.as_ref().and_then(Value::as_str).unwrap_or("someone"), heard.text()?);
                heard.ack().await?;
            }
        }
    }
    Ok(connection.close().await?)
}

/// Reading a terminal blocks, so it has a thread.
fn lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(16);
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).all(|line| sender.blocking_send(line).is_ok())
    });
    lines
}
