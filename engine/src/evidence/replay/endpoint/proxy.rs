//! Choosing the proxy for an endpoint from the usual variables, by curl's rules.
//!
//! ureq can read these variables too, but it ignores the URL's scheme, passes over a proxy that it
//! cannot parse, and matches neither subdomains nor address ranges in `NO_PROXY`. Each of those
//! would send a key by a route that the user did not choose.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use crate::error::{Error, ErrorCode, Result};
use crate::project::Environment;

/// Returns the name of the variable that gives a proxy for `uri`, and that proxy. `None` means a
/// direct connection.
pub(super) fn proxy_for(uri: &Uri, env: &Environment) -> Result<Option<(&'static str, Proxy)>> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|name| {
            let value = (env.secret)(name)?.trim().to_owned();
            (!value.is_empty()).then_some((*name, value))
        })
    };
    let host = normalised(uri.host().unwrap_or_default());
    let is_https = uri.scheme_str() == Some("https");
    let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let (_, exempt) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    if is_this_machine(&host) || exempt.split([',', ' ']).any(|entry| covers(entry, &host, port)) {
        return Ok(None);
    }
    let own = if is_https { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
    let Some((name, address)) = first_set(&own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]))
    else {
        return Ok(None);
    };
    match Proxy::new(&address) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some((name, proxy)))
        }
        // The address is not quoted, because it may hold a password.
        _ => Err(Error::input(
            ErrorCode::InvalidInput,
            format!("{name} is not the address of an HTTP or HTTPS proxy"),
            "give it as http://HOST:PORT, or list the endpoint's host in NO_PROXY",
        )),
    }
}

/// Whether a URL is of a server on this machine.
pub(crate) fn is_local(uri: &Uri) -> bool {
    is_this_machine(&normalised(uri.host().unwrap_or_default()))
}

/// Returns a host in lower case, without the brackets of an IPv6 address or a final dot.
fn normalised(host: &str) -> String {
    host.trim_matches(['[', ']', '.']).to_lowercase()
}

/// Whether `host` means this machine. A request to it is often plain HTTP, so a proxy could read
/// the key, and would then pass the request to the wrong machine.
fn is_this_machine(host: &str) -> bool {
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        // Servers print 0.0.0.0 as their address, and people copy it.
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => {
            let is_numeric = host.chars().all(|c| c.is_ascii_digit() || c == '.');
            let is_short_address = is_numeric && host.starts_with("127.");
            is_short_address || host == "localhost" || host.ends_with(".localhost")
        }
    }
}

/// Whether one entry of `NO_PROXY` covers a host. An entry is `*`, an address, a range of addresses,
/// or a domain with all its subdomains. It may end in a port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    let without_port = entry.strip_suffix(&format!(":{port}")).filter(|_| !is_bare_address);
    let entry = normalised(without_port.unwrap_or(entry).trim_start_matches('*'));
    match host.parse::<IpAddr>() {
        Ok(address) => {
            entry.parse() == Ok(address)
                || entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
        }
        Err(_) => host == entry || host.ends_with(&format!(".{entry}")),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Returns the variable whose proxy would be used for `url`. No connection is made.
    fn chosen(url: &str, proxies: &'static [&str], no_proxy: &'static str) -> Option<&'static str> {
        let mut env = Environment::new("/", "/");
        env.secret = Arc::new(move |name| match name {
            "NO_PROXY" => Some(no_proxy.into()),
            _ => proxies.contains(&name).then(|| "proxy.test:3128".into()),
        });
        proxy_for(&url.parse().unwrap(), &env).unwrap().map(|(name, _)| name)
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let all = &["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"];
        assert_eq!(chosen("https://llm.test", all, ""), Some("HTTPS_PROXY"));
        assert_eq!(chosen("http://llm.test", all, ""), Some("HTTP_PROXY"));
        assert_eq!(chosen("http://llm.test", &["HTTPS_PROXY"], ""), None);
        assert_eq!(chosen("https://llm.test", &["HTTP_PROXY", "all_proxy"], ""), Some("all_proxy"));
    }

    #[test]
    fn this_machine_is_never_reached_through_a_proxy() {
        let route = |host| chosen(&format!("http://{host}:8000/v1"), &["ALL_PROXY"], "");
        let names = ["localhost", "LocalHost.", "llm.localhost"];
        let addresses = ["127.0.0.2", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"];
        for host in names.into_iter().chain(addresses) {
            assert_eq!(route(host), None, "{host}");
        }
        for host in ["localhost.test", "127.llm.test"] {
            assert_eq!(route(host), Some("ALL_PROXY"), "{host}");
        }
    }

    #[test]
    fn no_proxy_covers_subdomains_ranges_and_ports() {
        for (host, list, is_direct) in [
            ("llm.corp.test", "other.test, Corp.test", true),
            ("corp.test", ".corp.test", true),
            ("llm.corp.test", "*.corp.test", true),
            ("notcorp.test", "corp.test,", false),
            ("llm.test", "*", true),
            ("llm.test", "llm.test:443", true),
            ("llm.test:8443", "llm.test:443", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.8,2.7", false),
            ("[2001:db8::1]", "2001:db8::/32", true),
        ] {
            let route = chosen(&format!("https://{host}/v1"), &["HTTPS_PROXY"], list);
            assert_eq!(route.is_none(), is_direct, "{host} in {list}");
        }
    }
}
