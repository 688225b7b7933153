//! A `postgres://` address, taken apart so that its password goes nowhere but to the server.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::{DatabaseFault, Error};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

/// Where a database is, and who to be there. It is shown without its password.
#[derive(Clone)]
pub struct Address {
    /// Hosts, ports and the database, as they were written.
    place: String,
    pub(super) parameters: BTreeMap<String, String>,
    user: Option<String>,
    password: Option<String>,
}

/// It never repeats the address: a password that was written wrongly could be any part of that.
pub(super) fn bad_address(why: impl fmt::Display) -> Error {
    Error::Database(DatabaseFault::Address, format!("the database's address cannot be used: {why}"))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Where the credentials end in what follows `://`. People do not escape their passwords, so that is
/// the last `@` which is not in a parameter.
fn end_of_credentials(rest: &str) -> Option<usize> {
    let is_parameter = |at: &usize| {
        ["user=", "password=", "ssl", "host", "options=", "application_name=", "connect_timeout="]
            .iter()
            .any(|name| rest[at + 1..].starts_with(name))
    };
    let query = rest.match_indices('?').map(|(at, _)| at).find(is_parameter);
    rest[..query.unwrap_or(rest.len())].rfind('@')
}

/// Any text, with the passwords of the addresses and connection strings in it taken out.
pub fn without_passwords(text: &str) -> String {
    let mut text = text.to_owned();
    let starts: Vec<_> = text.match_indices("://").map(|(at, _)| at + 3).collect();
    for start in starts.into_iter().rev() {
        // A password may hold spaces, but any other address ends at one.
        let is_ours =
            text[..start].trim_end_matches("://").trim_end_matches("ql").ends_with("postgres");
        let rest = text[start..]
            .split(|c: char| c == '\n' || (c.is_whitespace() && !is_ours))
            .next()
            .unwrap_or_default();
        let colon = rest.find([':', '@', '/']).filter(|at| rest[*at..].starts_with(':'));
        if let Some((colon, end)) =
            colon.zip(end_of_credentials(rest)).filter(|(colon, end)| colon < end)
        {
            text.replace_range(start + colon + 1..start + end, "***");
        }
    }
    let hide = |word: &str| match word.to_ascii_lowercase().find("password=") {
        Some(at) => {
            format!("{}***{}", &word[..at + "password=".len()], &word[word.trim_end().len()..])
        }
        None => word.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

impl Address {
    /// Whether `text` is meant as an address, however badly it is typed, and not as a path.
    pub fn is_meant(text: &str) -> bool {
        let has_credentials = text
            .split('/')
            .next()
            .and_then(|start| start.split_once(':'))
            .is_some_and(|(_, rest)| rest.contains('@'));
        let scheme = text.trim().trim_start_matches("postgresql").trim_start_matches("postgres");
        has_credentials
            || (scheme != text.trim() && (scheme.starts_with(':') || scheme.starts_with("//")))
            || ["://", "password=", "dbname="].iter().any(|mark| text.contains(mark))
    }

    /// Reads one as libpq does.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let rest = ["postgres://", "postgresql://"]
            .into_iter()
            .find_map(|scheme| text.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| bad_address("it must start with postgres://"))?;
        let (credentials, rest) =
            end_of_credentials(rest).map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (user, password) = credentials
            .split_once(':')
            .map_or((credentials, None), |(user, password)| (user, Some(decoded(password))));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').map(|(name, value)| (decoded(name), decoded(value))));
        let mut parameters: BTreeMap<_, _> =
            pairs.collect::<Option<_>>().ok_or_else(|| bad_address("a parameter has no value"))?;
        let user =
            parameters.remove("user").or(Some(decoded(user))).filter(|user| !user.is_empty());
        let address = Self {
            place: place.to_owned(),
            password: parameters.remove("password").or(password),
            user,
            parameters,
        };
        address.config().map(|_| address)
    }

    /// Whether it was given with a password.
    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Says where a relative `sslrootcert` starts from.
    pub fn start_from(&mut self, dir: &Path) {
        if let Some(file) = self.parameters.get_mut("sslrootcert").filter(|file| *file != "system")
        {
            *file = dir.join(&*file).to_string_lossy().into_owned();
        }
    }

    /// Fills in what it lacks from libpq's variables and password file. An address that a team
    /// shares names someone else, so there `PGUSER` comes first.
    #[must_use]
    pub fn completed(
        mut self,
        is_shared: bool,
        variable: &dyn Fn(&str) -> Option<String>,
        home: Option<&Path>,
    ) -> Self {
        let own = variable("PGUSER");
        self.user = if is_shared { own.or(self.user) } else { self.user.or(own) }
            .or_else(|| variable("USER"));
        for (name, fallback) in [("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT")] {
            if let Some(value) = variable(fallback) {
                self.parameters.entry(name.into()).or_insert(value);
            }
        }
        let file = variable("PGPASSFILE").map(Into::into).or(home.map(|home| home.join(".pgpass")));
        let stored = || self.password_in(&std::fs::read_to_string(file?).ok()?);
        self.password = self.password.clone().or_else(|| variable("PGPASSWORD")).or_else(stored);
        self
    }

    /// The first line of a password file that fits: `host:port:database:user:password`.
    fn password_in(&self, file: &str) -> Option<String> {
        let (config, user) = (self.config().ok()?, self.user.as_deref()?);
        let host = match config.get_hosts().first()? {
            Host::Tcp(name) => name.as_str(),
            Host::Unix(_) => "localhost",
        };
        let port = config.get_ports().first().unwrap_or(&5432).to_string();
        let wanted = [host, &port, config.get_dbname().unwrap_or(user), user];
        file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let line = line.replace("\\\\", "\0b").replace("\\:", "\0c");
            let mut fields =
                line.splitn(5, ':').map(|field| field.replace("\0b", "\\").replace("\0c", ":"));
            wanted
                .iter()
                .all(|wanted| fields.next().is_some_and(|field| field == "*" || field == *wanted))
                .then(|| fields.next())?
        })
    }

    fn spelled(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let pairs = self.parameters.iter().filter(|(name, _)| is_wanted(name));
        let query: Vec<_> = pairs
            .map(|(name, value)| {
                format!(
                    "{}={}",
                    utf8_percent_encode(name, RESERVED),
                    utf8_percent_encode(value, RESERVED)
                )
            })
            .collect();
        let user = self
            .user
            .as_ref()
            .map_or(String::new(), |user| format!("{}@", utf8_percent_encode(user, RESERVED)));
        format!(
            "postgres://{user}{}{}{}",
            self.place,
            if query.is_empty() { "" } else { "?" },
            query.join("&")
        )
    }

    /// All but TLS, which tokio-postgres leaves to us.
    pub(super) fn config(&self) -> Result<Config, Error> {
        let parsed =
            self.spelled(|name| !matches!(name, "sslmode" | "sslrootcert")).parse::<Config>();
        let mut config =
            parsed.map_err(|_| bad_address("its port or one of its parameters is not known"))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        self.password.iter().for_each(|password| _ = config.password(password));
        Ok(config)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(|_| true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_found_however_it_is_written_and_is_never_shown() {
        for (written, meant) in [
            ("s3cret", "s3cret"),
            ("s3%40cret", "s3@cret"),
            ("s3@c/r?e#t:", "s3@c/r?e#t:"),
            ("s3%cret", "s3%cret"),
        ] {
            for text in [
                format!("postgres://app:{written}@db:6432/skills"),
                format!("postgresql://db:6432/skills?user=app&password={written}"),
            ] {
                let address = Address::parse(&text).unwrap();
                assert_eq!(
                    (address.to_string().as_str(), address.password.as_deref()),
                    ("postgres://app@db:6432/skills", Some(meant))
                );
                assert!(!without_passwords(&format!("unexpected '{text}' here")).contains("s3"));
            }
        }
        for wrong in [
            "postgres://app:s3cret/skills",
            "mysql://app:s3cret@db",
            "postgres://db?pasword=s3cret",
            "postgres:/app:s3cret@db",
            "postgres//app:s3cret@db",
            "app:s3cret@db/skills",
            "host=db password=s3cret",
        ] {
            assert!(Address::is_meant(wrong));
            assert!(!Address::parse(wrong).err().unwrap().to_string().contains("s3"));
        }
    }

    #[test]
    fn only_a_password_is_hidden() {
        assert_eq!(
            without_passwords("no skill postgres://app:s3 cret@db/x"),
            "no skill postgres://app:***@db/x"
        );
        for text in ["postgres://app@db:5432/x: ask a@b", "http://localhost:80 is a@b's"] {
            assert_eq!(without_passwords(text), text);
        }
        assert!(
            !["postgres", "postgres/backup", "backup@2026-01-01T00:00"]
                .into_iter()
                .any(Address::is_meant)
        );
    }

    #[test]
    fn the_first_line_of_a_password_file_that_fits_is_used() {
        let file =
            "# db:*:*:*:comment\ndb:5432:other:app:wrong\ndb:*:skills:app:a\\:b\\\\c\n*:*:*:*:late";
        assert_eq!(
            Address::parse("postgres://app@db/skills").unwrap().password_in(file).unwrap(),
            "a:b\\c"
        );
    }
}
