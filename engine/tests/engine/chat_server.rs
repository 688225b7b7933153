//! A scripted chat server on loopback, and a project whose candidate is replayed against it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use evoledger_engine::evidence::{Replay, Replayed};
use evoledger_engine::views::Scorecard;
use evoledger_engine::{CandidateId, Project, Result};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::world::World;

pub(crate) const KEY: &str = "example-secret-key";

#[derive(Clone)]
pub(crate) struct Request {
    /// How many requests came before this one.
    pub(crate) number: usize,
    pub(crate) head: String,
    pub(crate) body: Value,
}

impl Request {
    /// The JSON that a judge or an adviser is given, unless this is a case to answer.
    pub(crate) fn question(&self) -> Option<Value> {
        serde_json::from_str(self.body["messages"][1]["content"].as_str()?).ok()
    }

    /// Returns a reply that passes the case's check only with the candidate's skill.
    pub(crate) fn answer(&self) -> Reply {
        let content = if self.body.to_string().contains("better") { "good" } else { "bad" };
        Reply::text(content)
    }
}

#[derive(Clone)]
pub(crate) struct Reply {
    status: u16,
    headers: Vec<(&'static str, &'static str)>,
    body: Value,
}

impl Reply {
    pub(crate) fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub(crate) fn choice(choice: Value) -> Self {
        Self::new(200, json!({"choices": [choice], "error": null}))
    }

    pub(crate) fn text(content: impl ToString) -> Self {
        Self::choice(json!({"message": {"content": content.to_string()}, "finish_reason": "stop"}))
    }

    pub(crate) fn error(status: u16, error: Value) -> Self {
        Self::new(status, json!({"error": error}))
    }

    pub(crate) fn usage(mut self, usage: Value) -> Self {
        self.body["usage"] = usage;
        self
    }

    pub(crate) fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }
}

pub(crate) struct Server {
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) fn new(script: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        Self::start(None, script)
    }

    /// Returns a server that gives `reply` to the first request, and answers the others.
    pub(crate) fn first(reply: Reply) -> Self {
        Self::new(move |request| if request.number == 0 { reply.clone() } else { request.answer() })
    }

    pub(crate) fn start(
        tls: Option<Arc<ServerConfig>>,
        script: impl Fn(&Request) -> Reply + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client that does not trust the certificate hangs up, which is no fault here.
                let _ = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => exchange(StreamOwned::new(tls, socket), &script, &requests),
                    None => exchange(socket, &script, &requests),
                };
            }
        });
        server
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Reads a request's first line and its headers.
pub(crate) fn read_head(stream: &mut impl BufRead) -> std::io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn exchange(
    stream: impl Read + Write,
    script: &impl Fn(&Request) -> Reply,
    requests: &Mutex<Vec<Request>>,
) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = read_head(&mut stream)?;
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap()];
    stream.read_exact(&mut body)?;
    let number = requests.lock().unwrap().len();
    let request = Request { number, head, body: serde_json::from_slice(&body)? };
    let Reply { status, headers, body } = script(&request);
    requests.lock().unwrap().push(request);

    let body = body.to_string();
    let mut reply = format!("HTTP/1.1 {status} X\r\nConnection: close\r\n");
    for (name, value) in headers {
        reply += &format!("{name}: {value}\r\n");
    }
    reply += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(reply.as_bytes())?;
    stream.get_mut().flush()
}

/// A candidate with three frozen cases, so that a whole replay is six calls.
pub(crate) struct Lab {
    pub(crate) world: World,
    pub(crate) id: CandidateId,
    /// The environment variables that the engine sees, besides the key's.
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl Lab {
    pub(crate) fn new() -> Self {
        let world = World::new();
        let cases = (0..3).map(|n| format!("- {{id: a{n}, input: task {n}, equals: good}}\n"));
        world.write("cases", cases.collect::<String>());
        let project = world.project();
        project
            .freeze_cases("pdf", &project.read_cases("cases".as_ref()).unwrap().cases, None)
            .unwrap();
        Self { id: world.draft("pdf", "better"), world, variables: Vec::new() }
    }

    pub(crate) fn replay(&self, url: &str, set: impl FnOnce(&mut Replay)) -> Result<Scorecard> {
        let mut variables = self.variables.clone();
        variables.push(("EXAMPLE_KEY", KEY.into()));
        let mut env = self.world.env();
        env.secret = Arc::new(move |wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.clone())
        });
        let project = Project::open(env)?;
        let mut replay = Replay::default();
        replay.endpoint = Some(url.into());
        replay.model = Some("mock".into());
        replay.key_env = Some("EXAMPLE_KEY".into());
        replay.concurrency = Some(1);
        set(&mut replay);
        replay.trust = Some(project.replay_trust(&replay)?.fingerprint);
        match project.replay(self.id, &replay)? {
            Replayed::Scored(scored) => Ok(scored.scorecard),
            other => panic!("{other:?}"),
        }
    }

    /// Returns the lines of the transcript on record, one for each arm's trial.
    pub(crate) fn transcript(&self) -> Vec<Value> {
        let file = self.world.project().evidence_file(self.id, "replay.jsonl").unwrap();
        serde_json::Deserializer::from_slice(&file).into_iter().map(|line| line.unwrap()).collect()
    }

    /// Returns the message of each trial that was an error, and checks that none has a score.
    pub(crate) fn errors(&self) -> Vec<String> {
        let mut lines = self.transcript();
        lines.retain(|line| !line["error"].is_null());
        assert!(lines.iter().all(|line| line["score"].is_null() && line["output"].is_null()));
        lines.iter().map(|line| line["error"].as_str().unwrap().to_owned()).collect()
    }
}
