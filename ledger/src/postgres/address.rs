//! A `postgres://` address. Its password is kept apart, and goes nowhere but to the server.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::Config;

use crate::passwords::start_of_password_parameter;
use crate::platform;
use crate::{DatabaseFault, Error};

const SCHEMES: [&str; 2] = ["postgres://", "postgresql://"];
/// The characters that are percent-encoded when an address is written out.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
/// A host may be the folder of a socket, whose slashes must not end it.
const IN_HOST: &AsciiSet = &RESERVED.add(b'/');
/// tokio-postgres leaves certificates to its caller, so these parameters are read by
/// [`super::tls`].
const TLS_PARAMETERS: [&str; 2] = ["sslmode", "sslrootcert"];
/// Parameters of libpq's that are refused by name. Any other unknown name is not repeated, because
/// it could be the end of a password with an `&` in it.
const UNSUPPORTED_PARAMETERS: [&str; 8] = [
    "client_encoding",
    "gssencmode",
    "passfile",
    "service",
    "sslcert",
    "sslcrl",
    "sslkey",
    "sslpassword",
];

/// Where a database is, and whom to log in as. It is displayed without its password.
#[derive(Clone)]
pub struct Address {
    /// The hosts, the ports and the database's name, as they were written.
    location: String,
    /// The parameters other than `user` and `password`, decoded.
    pub(super) parameters: BTreeMap<String, String>,
    user: Option<String>,
    password: Option<String>,
}

/// The error for an address that cannot be used. `reason` must not quote the address, because a
/// password that was written wrongly could be any part of it.
pub(super) fn bad_address(reason: impl fmt::Display) -> Error {
    let message = format!("the database's address cannot be used: {reason}");
    Error::Database(DatabaseFault::Address, message)
}

fn malformed_address() -> Error {
    bad_address(
        "check its port and its parameters; special characters in a user or a password must be \
         percent-encoded, such as %40 for @",
    )
}

/// The name or the IP address of each server in `config` that is not on this machine.
pub(super) fn servers_elsewhere(config: &Config) -> impl Iterator<Item = String> {
    let names = config.get_hosts().iter().filter_map(platform::tcp_host).map(String::from);
    let is_local =
        |name: &str| name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    names
        .chain(config.get_hostaddrs().iter().map(IpAddr::to_string))
        .filter(move |it| !is_local(it))
}

impl Address {
    /// Whether `text` names a folder. If it does not, it must be given to [`Self::parse`], and must
    /// never be shown or used as a path.
    ///
    /// Text that starts with `/` or `.` is a path. Other text is one unless it has the punctuation
    /// of an address or a connection string: an `=`, or a `:` with a `/` or an `@` after it. So a
    /// mistyped address is refused, and never becomes a folder that has a password in its name.
    pub fn is_path(text: &str) -> bool {
        let after_colon = text.split_once(':').map_or("", |(_, rest)| rest);
        text.starts_with('.')
            || Path::new(text).has_root()
            || !(text.contains('=') || after_colon.contains(['/', '@']))
    }

    /// Reads an address that starts with `postgres://` or `postgresql://`. No error quotes `text`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (url, query) = text.split_once('?').unwrap_or((text, ""));
        let Some(after_scheme) = SCHEMES.iter().find_map(|scheme| url.strip_prefix(scheme)) else {
            return Err(bad_address(
                "it must start with postgres:// or postgresql://; if you meant a folder, start its \
                 name with ./",
            ));
        };
        let config: Config = url.parse().map_err(|_| malformed_address())?;
        // A `Config` cannot be written out again, so the text after the credentials is kept for
        // that.
        let location = after_scheme.split_once('@').map_or(after_scheme, |(_, location)| location);
        // In a web form `+` is a space, but libpq takes it as it is.
        let mut parameters: BTreeMap<String, String> =
            form_urlencoded::parse(query.replace('+', "%2B").as_bytes()).into_owned().collect();

        let user = parameters.remove("user").or(config.get_user().map(str::to_owned));
        let password = config.get_password().map(|bytes| String::from_utf8_lossy(bytes).into());
        let address = Self {
            location: location.to_owned(),
            user: user.filter(|user| !user.is_empty()),
            password: parameters.remove("password").or(password),
            parameters,
        };
        address.validate()?;
        Ok(address)
    }

    /// Fails if a parameter is unknown, or if displaying the address could show part of a password.
    fn validate(&self) -> Result<(), Error> {
        let is_given = |name: &&str| self.parameters.contains_key(*name);
        if let Some(name) = UNSUPPORTED_PARAMETERS.into_iter().find(is_given) {
            return Err(bad_address(format!("the parameter {name} is not supported")));
        }
        // The credentials end at the first `@`, so what comes before a second could be password. A
        // `password=` is still there if the `?` or the `&` before it was mistyped.
        let shown = self.to_string();
        let decoded = percent_decode_str(&shown).decode_utf8_lossy();
        if self.location.contains('@') || start_of_password_parameter(&decoded).is_some() {
            return Err(malformed_address());
        }
        self.config().map(drop)
    }

    /// Whether the address has a password.
    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Resolves a relative `sslrootcert` against `dir`.
    pub fn start_from(&mut self, dir: &Path) {
        if let Some(file) = self.parameters.get_mut("sslrootcert").filter(|file| *file != "system")
        {
            *file = dir.join(&*file).to_string_lossy().into_owned();
        }
    }

    /// Fills in a host, a port and a database that the address lacks from `PGHOST`, `PGPORT` and
    /// `PGDATABASE`. They become part of the address, so a pointer that is saved from it has them.
    pub fn located(mut self, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let fallback = |name, parameter| {
            let value = variable(name).filter(|_| !self.parameters.contains_key(parameter));
            value.filter(|value| !value.is_empty())
        };
        let (hosts, database) = self.location.split_once('/').unwrap_or((&self.location, ""));
        let mut database = database.to_owned();
        let mut hosts = hosts.to_owned();
        let [own_host, own_port, own_database] =
            [("PGHOST", "host"), ("PGPORT", "port"), ("PGDATABASE", "dbname")]
                .map(|(name, parameter)| fallback(name, parameter));
        if let Some(name) = own_database.filter(|_| database.is_empty()) {
            database = utf8_percent_encode(&name, RESERVED).to_string();
        }
        if let Some(names) = own_host.filter(|_| hosts.is_empty() || hosts.starts_with(':')) {
            let encode = |name| utf8_percent_encode(name, IN_HOST).to_string();
            hosts.insert_str(0, &names.split(',').map(encode).collect::<Vec<_>>().join(","));
        }
        if let Some(ports) = own_port {
            if hosts.is_empty() {
                self.parameters.insert("port".into(), ports);
            } else {
                // One port serves every host, and a list has one for each.
                let each = hosts.split(',').zip(ports.split(',').cycle());
                hosts =
                    each.map(|(host, port)| with_port(host, port)).collect::<Vec<_>>().join(",");
            }
        }
        self.location = if database.is_empty() { hosts } else { format!("{hosts}/{database}") };
        let unusable = |_| bad_address("check PGHOST and PGPORT, which fill in what it leaves out");
        self.validate().map_err(unusable).map(|()| self)
    }

    /// Fills in how to log in, where the address does not say, from libpq's environment variables and password file.
    ///
    /// An address that a team shares names the user who first typed it. So if `is_shared` is set,
    /// `PGUSER` takes that user's place. Such an address comes with a clone, so it gets `PGPASSWORD`
    /// only if its server is on this machine or in `PGHOST`.
    #[must_use]
    pub fn completed(
        mut self,
        is_shared: bool,
        variable: &dyn Fn(&str) -> Option<String>,
        home: Option<&Path>,
    ) -> Self {
        let own_user = variable("PGUSER");
        let user = if is_shared { own_user.or(self.user) } else { self.user.or(own_user) };
        self.user = user.or_else(|| variable("USER"));
        for (name, fallback) in [("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT")] {
            if let Some(value) = variable(fallback) {
                self.parameters.entry(name.into()).or_insert(value);
            }
        }
        let file = variable("PGPASSFILE").map(Into::into).or(home.map(|home| home.join(".pgpass")));
        let stored = || self.password_in(&std::fs::read_to_string(file?).ok()?);
        let is_trusted = !is_shared || self.is_among(&variable("PGHOST").unwrap_or_default());
        let given = variable("PGPASSWORD").filter(|_| is_trusted);
        self.password = self.password.clone().or(given).or_else(stored);
        self
    }

    fn is_among(&self, hosts: &str) -> bool {
        self.config().is_ok_and(|config| {
            servers_elsewhere(&config).all(|server| hosts.split(',').any(|host| host == server))
        })
    }

    /// The password on the first line of a password file that matches this address. Each line is
    /// `host:port:database:user:password`, and `*` matches anything.
    fn password_in(&self, file: &str) -> Option<String> {
        let config = self.config().ok()?;
        let user = self.user.as_deref()?;
        let host = platform::tcp_host(config.get_hosts().first()?).unwrap_or("localhost");
        let port = config.get_ports().first().unwrap_or(&5432).to_string();
        let wanted = [host, &port, config.get_dbname().unwrap_or(user), user];
        file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let mut fields = password_file_fields(line).into_iter();
            let is_match = wanted
                .iter()
                .all(|wanted| fields.next().is_some_and(|field| field == "*" || field == *wanted));
            if is_match { fields.next() } else { None }
        })
    }

    /// Writes the address with no password, and with the parameters whose names `is_wanted`
    /// accepts.
    fn to_url(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        let user = self.user.as_ref().map_or(String::new(), |user| format!("{}@", encode(user)));
        let mut url = format!("postgres://{user}{}", self.location);
        let parameters = self.parameters.iter().filter(|(name, _)| is_wanted(name));
        for (index, (name, value)) in parameters.enumerate() {
            url.push(if index == 0 { '?' } else { '&' });
            url.push_str(&format!("{}={}", encode(name), encode(value)));
        }
        url
    }

    /// The settings for connecting, apart from those for TLS.
    pub(super) fn config(&self) -> Result<Config, Error> {
        let url = self.to_url(|name| !TLS_PARAMETERS.contains(&name));
        let mut config: Config = url.parse().map_err(|_| malformed_address())?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        if let Some(password) = &self.password {
            config.password(password);
        }
        Ok(config)
    }
}

/// Adds `port` to a host that has none. An IPv6 address has colons of its own, in brackets.
fn with_port(host: &str, port: &str) -> String {
    let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
    if has_port { host.to_owned() } else { format!("{host}:{port}") }
}

/// Splits a line of a password file into its five fields, in which `\:` is a colon and `\\` a
/// backslash.
fn password_file_fields(line: &str) -> Vec<String> {
    // While the line is split, each escape is replaced by a NUL and a letter.
    let masked = line.replace("\\\\", "\0b").replace("\\:", "\0c");
    masked.splitn(5, ':').map(|field| field.replace("\0b", "\\").replace("\0c", ":")).collect()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_url(|_| true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The message with which `text` is refused. It must not be taken for a path, or be quoted.
    #[track_caller]
    fn refusal(text: &str) -> String {
        assert!(!Address::is_path(text), "{text}");
        let message = Address::parse(text).err().expect(text).to_string();
        assert!(!message.contains("s3") && !message.contains("cr3t"), "{message}");
        message
    }

    #[test]
    fn a_password_is_decoded_and_is_never_shown() {
        for (written, meant) in [
            ("s3cret", "s3cret"),
            ("s3%40c%2Fr%3Fe%23t%26", "s3@c/r?e#t&"),
            ("s3+c/r:e#t=", "s3+c/r:e#t="),
            ("s3%cret", "s3%cret"),
        ] {
            for text in [
                format!("postgres://app:{written}@db:6432/skills"),
                format!("postgresql://db:6432/skills?user=app&password={written}\n"),
            ] {
                assert!(!Address::is_path(&text));
                let address = Address::parse(&text).unwrap();
                assert_eq!(address.to_string(), "postgres://app@db:6432/skills");
                assert_eq!(address.config().unwrap().get_password(), Some(meant.as_bytes()));
            }
        }
    }

    #[test]
    fn an_address_with_no_password_is_remembered_as_it_was_written() {
        for text in [
            "postgres://",
            "postgres://app%40tenant@db/skills",
            "postgres://app@one:5432,[::1]:5433/skills?target_session_attrs=read-write",
            "postgres://app@/skills?host=/run/postgresql",
            "postgres://%2Frun%2Fpostgresql/skills",
            "postgres://db/skills?sslmode=verify-ca&sslrootcert=my%20certs/ca.pem",
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn an_address_that_could_show_part_of_its_password_is_refused() {
        for text in [
            "postgres://app:s3@cr3t@db/skills",
            "postgres://app:s3@c/cr3t@db/skills",
            "postgres://app:s3?cr3t@db/skills",
            "postgres://app:123?cr3t@db/skills",
            "postgres://app:p@s3?cr3t@db/skills",
            "postgres://app:s3cr3t/skills",
            "postgres://db?password=s3&cr3t",
            "postgres://db?pasword=s3cr3t",
            "postgres://db/skills&password=s3cr3t",
            "postgres://db/skills?sslmode=require?password=s3cr3t",
        ] {
            assert!(refusal(text).contains("must be percent-encoded"), "{text}");
        }
    }

    #[test]
    fn a_mistyped_address_is_neither_an_address_nor_a_path() {
        for text in [
            "postgres:/host",
            "postgres:/app:s3cr3t@db",
            "postgres//app:s3cr3t@db",
            "mysql://app:s3cr3t@db/skills",
            "app:s3cr3t@db",
            "host=db password=s3cr3t",
        ] {
            assert!(refusal(text).contains("must start with postgres://"), "{text}");
        }
        for path in ["postgres", "postgres/backup", "backup@2026-01-01T00:00", "./a=b", "/a:/b"] {
            assert!(Address::is_path(path), "{path}");
        }
    }

    #[test]
    fn an_unsupported_parameter_of_libpq_is_refused_by_name() {
        assert!(refusal("postgres://app:s3cr3t@db?gssencmode=disable").contains("gssencmode"));
    }

    #[test]
    fn the_variables_of_libpq_give_what_the_address_leaves_out() {
        let variable = |name: &str| match name {
            "PGHOST" => Some("/run/pg".into()),
            "PGPORT" => Some("6432,7432".into()),
            "PGDATABASE" => Some("my skills".into()),
            _ => None,
        };
        for (written, meant) in [
            ("postgres://", "postgres://%2Frun%2Fpg:6432/my%20skills"),
            ("postgres://app@:5433/skills", "postgres://app@%2Frun%2Fpg:5433/skills"),
            (
                "postgres://[::1],two,three:1/skills",
                "postgres://[::1]:6432,two:7432,three:1/skills",
            ),
            (
                "postgres://?dbname=skills&host=db&port=1",
                "postgres://?dbname=skills&host=db&port=1",
            ),
        ] {
            let address = Address::parse(written).unwrap().located(&variable).unwrap();
            assert_eq!(address.to_string(), meant);
        }
    }

    #[test]
    fn a_clone_cannot_choose_where_pgpassword_goes() {
        for (written, is_shared, is_sent) in [
            ("postgres://app@stranger.example/skills", true, false),
            ("postgres://app@db.example,stranger.example/skills", true, false),
            ("postgres://app@db.example/skills?hostaddr=192.0.2.1", true, false),
            ("postgres://app@localhost/skills?host=stranger.example", true, false),
            ("postgres://app@db.example/skills", true, true),
            ("postgres://app@127.0.0.1/skills", true, true),
            ("postgres://app@stranger.example/skills", false, true),
        ] {
            let variable = |name: &str| match name {
                "PGHOST" => Some("db.example".into()),
                "PGPASSWORD" => Some("mine".into()),
                _ => None,
            };
            let address = Address::parse(written).unwrap().completed(is_shared, &variable, None);
            assert_eq!(address.has_password(), is_sent, "{written}");
        }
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
