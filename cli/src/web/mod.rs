//! The review page. It is rendered here, decides through the engine, and holds no rules.
//!
//! Each module uses only those on earlier lines:
//!
//! - `request`, `guard`, `jobs`
//! - `site`, `parts`
//! - `blocks`, `charts`, `diff`, `forms`, `layout`, `queue`, `rows`
//! - `pages`, none of which uses another
//! - `actions`
//! - `routes`

mod actions;
mod blocks;
mod charts;
mod diff;
mod forms;
mod guard;
mod jobs;
mod layout;
mod pages;
mod parts;
mod queue;
mod request;
mod routes;
mod rows;
mod site;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use evoledger_engine::types::Channel;
use evoledger_engine::{Environment, ErrorCode, Project};

use self::guard::Secrets;
use self::jobs::Jobs;
use self::site::Site;
use crate::failure::{Failure, Outcome};

pub(crate) struct Server {
    site: Site,
    secrets: Secrets,
    listener: TcpListener,
    address: SocketAddr,
}

fn cannot_serve(error: std::io::Error) -> Failure {
    Failure::input(
        ErrorCode::Io,
        format!("cannot serve the page: {error}"),
        "leave out --port, or give another",
    )
}

impl Server {
    pub(crate) fn bind(mut env: Environment, port: u16, read_only: bool) -> Outcome<Self> {
        let jobs = Arc::new(Jobs::default());
        let heard = Arc::clone(&jobs);
        let warn = env.warn;
        env.warn = Arc::new(move |text| {
            warn(text);
            heard.warn(text);
        });
        env.channel = Channel::Web;
        env.progress = Arc::new(|_| ());
        let project = Project::open(env.clone())?;
        let person =
            (!read_only).then(|| person(&project)).transpose().map_err(|mut failure| {
                failure.hint += "\nto look without deciding, add --read-only";
                failure
            })?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot_serve)?;
        let address = listener.local_addr().map_err(cannot_serve)?;
        Ok(Self {
            site: Site { env, project, person, jobs },
            secrets: Secrets::new()?,
            listener,
            address,
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.secrets.token)
    }

    pub(crate) fn person(&self) -> Option<&str> {
        self.site.person.as_deref()
    }

    /// Serves until the process is stopped, which is as safe as stopping any command.
    pub(crate) fn run(self) -> Outcome {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(cannot_serve)?;
        let serve = async {
            self.listener.set_nonblocking(true)?;
            axum::serve(
                tokio::net::TcpListener::from_std(self.listener)?,
                routes::router(Arc::new(self.site), Arc::new(self.secrets)),
            )
            .await
        };
        runtime.block_on(serve).map_err(cannot_serve)
    }
}

fn person(project: &Project) -> Outcome<String> {
    let member = project.signer()?;
    if member.roles.iter().any(|role| role.is_person()) {
        return Ok(member.name);
    }
    Err(Failure::refused(
        ErrorCode::NotPermitted,
        format!("{} is not a person, and the page is for deciding", member.name),
        "start it as a reviewer, with --as NAME",
    ))
}
