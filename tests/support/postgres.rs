//! A PostgreSQL server of a test's own, on loopback.
#![allow(dead_code, reason = "each suite uses a part of it")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "s3cret@example";

pub(crate) struct Server {
    dir: TempDir,
    pub(crate) port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    pub(crate) fn start() -> Self {
        let port = free_port();
        let server = Self { dir: TempDir::new().unwrap(), port };
        fs::set_permissions(server.dir.path(), fs::Permissions::from_mode(0o777)).unwrap();
        server.sh(&format!(
            r#"initdb -D data -U owner -A scram-sha-256 --pwfile <(echo {PASSWORD}) --no-sync --no-locale -E UTF8
            printf '%s\n' port={port} "listen_addresses='127.0.0.1'" "unix_socket_directories=''" shared_buffers=32MB >>data/postgresql.conf"#
        ));
        server.control("start");
        server
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn try_sh(&self, script: &str) -> Output {
        // The server will not run as root.
        let is_root = self.dir.path().metadata().unwrap().uid() == 0;
        let mut shell = Command::new(if is_root { "setpriv" } else { "env" });
        shell.args(["--reuid=65534", "--regid=65534", "--clear-groups"].iter().filter(|_| is_root));
        let script = format!("PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH\n{script}");
        shell.args(["bash", "-ec", &script]).current_dir(self.dir.path()).output().unwrap()
    }

    /// Runs a script in the server's directory, as its user.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) {
        let output = self.try_sh(script);
        assert!(output.status.success(), "tests/run installs PostgreSQL; {script}: {output:?}");
    }

    pub(crate) fn control(&self, action: &str) {
        self.sh(&format!("pg_ctl -D data -l log -w {action}"));
    }

    /// Starts PgBouncer in transaction mode, and returns the owner's address through it.
    pub(crate) fn start_pooler(&self) -> String {
        let port = free_port();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n\
             pidfile = pooler.pid\nlogfile = pooler.log\n",
            self.port
        );
        fs::write(self.path("pooler.ini"), settings).unwrap();
        fs::write(self.path("users"), format!("\"owner\" \"{PASSWORD}\"\n")).unwrap();
        self.sh(&format!(
            "PATH=$PATH:/usr/sbin pgbouncer --daemon --quiet pooler.ini
            timeout 30 bash -c 'until pg_isready -q -h 127.0.0.1 -p {port}; do sleep 0.1; done'"
        ));
        self.url("owner").replace(&format!(":{}/", self.port), &format!(":{port}/"))
    }

    pub(crate) fn url(&self, user: &str) -> String {
        format!(
            "postgres://{user}:{}@127.0.0.1:{}/postgres",
            PASSWORD.replace('@', "%40"),
            self.port
        )
    }

    /// What a statement prints, or its error.
    pub(crate) fn sql_as(&self, user: &str, sql: &str) -> Result<String, String> {
        let output = Command::new("psql")
            .args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url(user), "-c", sql])
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    pub(crate) fn sql(&self, sql: &str) -> String {
        self.sql_as("owner", sql).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.try_sh("[ ! -e pooler.pid ] || kill $(cat pooler.pid)");
        self.try_sh("pg_ctl -D data -m immediate stop");
    }
}
