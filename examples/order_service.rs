//! An actix-web service with the broker inside it, a pool of workers and a dead-letter queue.
//!
//! ```text
//! cargo run --example order_service [DATA_FOLDER [PORT]]
//! curl localhost:8080/orders --json '{"drink": "espresso", "cups": 2}'
//! curl localhost:8080/orders --json '{"drink": "decaf", "cups": 1}'
//! curl localhost:8080/served
//! curl localhost:8080/failed
//! ```
//!
//! With a data folder, accepted orders outlive the process.

use std::{env, error::Error, time::Duration};

use actix::{Actor, Context, Handler};
use actix_web::{App, HttpResponse, HttpServer, error::ErrorServiceUnavailable, web};
use futures::TryStreamExt;
use postino::{AckMode, Broker, Destination, Job, JobResult, Message, Policy, Redelivery, Session};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Order {
    drink: String,
    cups: u32,
}

struct Barista;

impl Actor for Barista {
    type Context = Context<Self>;
}

impl Handler<Job> for Barista {
    type Result = JobResult;

    /// Taking the order and serving it are one transaction, which an error rolls back.
    fn handle(&mut self, job: Job, _: &mut Context<Self>) -> JobResult {
        let order: Order = job.json()?;
        if order.drink == "decaf" {
            println!("attempt {}: no decaf in the house", job.delivery_count());
            return Err("no decaf in the house".into());
        }
        println!("serving {} x {}", order.cups, order.drink);
        job.send(Destination::queue("served"), Message::json(&order)?);
        Ok(())
    }
}

/// Answers once the order is on disk.
async fn accept(
    session: web::Data<Session>,
    order: web::Json<Order>,
) -> actix_web::Result<HttpResponse> {
    let sent = async { session.queue("orders").send(Message::json(&*order)?).await };
    sent.await.map_err(ErrorServiceUnavailable)?;
    Ok(HttpResponse::Accepted().finish())
}

async fn list(
    session: web::Data<Session>,
    queue: web::Path<String>,
) -> actix_web::Result<web::Json<Vec<Order>>> {
    let orders = async {
        let browser = session.queue(&*queue).browse().await?;
        browser.and_then(async |message| message.json()).try_collect().await
    };
    orders.await.map(web::Json).map_err(ErrorServiceUnavailable)
}

fn main() -> Result<(), Box<dyn Error>> {
    actix::System::new().block_on(serve())
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let builder = match arguments.next() {
        Some(folder) => Broker::builder().data(folder),
        None => Broker::builder().temporary(),
    };
    let port = arguments.next().map_or(Ok(8080), |port| port.parse())?;

    let delay = Duration::from_millis(200);
    let redelivery = Redelivery::new().attempts(3).delay(delay).back_off(2.0);
    let policy = Policy::new().redelivery(redelivery).dead_letter_queue("failed");
    let broker = builder.policy(Destination::queue("orders"), policy).start().await?;

    let connection = broker.connect().await?;
    let session = web::Data::new(connection.session(AckMode::Auto).await?);
    let baristas = session.queue("orders").consumer().pool(4, || Barista).await?;

    let server = HttpServer::new(move || {
        App::new()
            .app_data(session.clone())
            .route("/orders", web::post().to(accept))
            .route("/{queue:served|failed}", web::get().to(list))
    })
    .bind(("127.0.0.1", port))?;
    println!("taking orders at http://{}/orders", server.addrs()[0]);
    server.run().await?;

    baristas.stop().await?;
    connection.close().await?;
    broker.stop().await;
    Ok(())
}
