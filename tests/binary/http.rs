//! Calls the HTTP API as a script would.

use serde_json::Value;

use crate::{process::*, socket::Socket};

impl Server {
    /// `line` is a method and a path, and `headers` are whole lines.
    pub async fn request(&self, line: &str, headers: &str, body: &Value) -> Socket {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (method, path) = line.split_once(' ').unwrap();
        let (path, length) = (path.replace(' ', "%20").replace('>', "%3E"), body.len());
        let mut socket = Socket::to(self.admin).await;
        let head = format!("{headers}Content-Type: application/json\r\nContent-Length: {length}");
        socket.write(format!("{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).await;
        socket
    }

    pub async fn http(&self, line: &str, headers: &str, body: &Value) -> (u16, Value) {
        let answer = self.request(line, headers, body).await.last_words().await;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.parse().unwrap_or_else(|_| body.into()))
    }

    /// Of a call that must succeed.
    pub async fn call(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.http(line, "", &body).await;
        assert!(status < 300, "{line} gave {status}: {answer}");
        answer
    }

    pub async fn fetch(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    pub async fn assert_problem(&self, line: &str, body: Value, status: u16, words: &str) {
        let answer = self.http(line, "", &body).await;
        assert_eq!(answer.0, status, "{line}: {}", answer.1);
        assert_says(answer.1["error"].as_str().unwrap(), words);
    }
}
