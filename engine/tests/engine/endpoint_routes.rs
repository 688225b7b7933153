//! Reaching an endpoint from inside a company: its own certificate authority, and its proxy.

use std::io::{BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::chat_server::{KEY, Lab, Request, Server, read_head};
use crate::world::refusal;

/// Makes two authorities, and a server's certificate that the first has signed.
const CERTIFICATES: &str = r#"set -e; mkdir authorities
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "$@"; }
new -subj /CN=company -keyout company.key -out authorities/company.pem
new -subj /CN=stranger -keyout stranger.key -out stranger.pem
new -subj /CN=llm -keyout llm.key -out llm.pem -CA authorities/company.pem -CAkey company.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:llm.test"#;

const PROXY_PASSWORD: &str = "open-sesame";

fn tls_server(lab: &Lab) -> Server {
    let made = Command::new("sh").args(["-c", CERTIFICATES]).current_dir(path(lab, "")).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    let certificate = CertificateDer::from_pem_file(path(lab, "llm.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(path(lab, "llm.key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key);
    Server::start(Some(Arc::new(config.unwrap())), Request::answer)
}

fn path(lab: &Lab, name: &str) -> String {
    lab.world.path(name).display().to_string()
}

/// A proxy that wants a password, and leads every tunnel to one server on loopback.
struct Proxy {
    port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = Arc::clone(&proxy.heads);
        let server_port = server.port;
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = read_head(&mut BufReader::new(&client)).unwrap();
                let login = BASE64_STANDARD.encode(format!("user:{PROXY_PASSWORD}"));
                let is_allowed = head.contains(&login);
                heads.lock().unwrap().push(head);
                let status = if is_allowed { 200 } else { 407 };
                client.write_all(format!("HTTP/1.1 {status} X\r\n\r\n").as_bytes()).unwrap();
                if is_allowed {
                    let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                    relay(client.try_clone().unwrap(), server.try_clone().unwrap());
                    relay(server, client);
                }
            }
        });
        proxy
    }

    fn address(&self, password: &str) -> String {
        format!("http://user:{password}@127.0.0.1:{}", self.port)
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    });
}

#[test]
fn a_companys_authority_is_trusted_once_a_variable_names_it() {
    for (variable, place) in
        [("SSL_CERT_FILE", "authorities/company.pem"), ("SSL_CERT_DIR", "authorities")]
    {
        let mut lab = Lab::new();
        let server = tls_server(&lab);
        let url = server.url().replace("http:", "https:");
        lab.variables = vec![(variable, path(&lab, "absent"))];
        let error = refusal(lab.replay(&url, |_| ()), "invalid_input");
        assert!(error.to_string().contains(variable), "{error}");

        lab.variables = vec![(variable, path(&lab, place))];
        assert_eq!(lab.replay(&url, |_| ()).unwrap().mean, Some(1.0));
    }
}

#[test]
fn a_server_that_no_trusted_authority_vouches_for_is_sent_nothing() {
    let mut lab = Lab::new();
    let server = tls_server(&lab);
    let url = server.url().replace("http:", "https:");
    for variables in [Vec::new(), vec![("SSL_CERT_FILE", path(&lab, "stranger.pem"))]] {
        lab.variables = variables;
        let error = refusal(lab.replay(&url, |_| ()), "runner_failed");
        assert!(error.hint().contains("SSL_CERT_FILE"), "{error:?}");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_proxy_carries_the_calls_without_seeing_the_key_and_its_password_is_never_shown() {
    let mut lab = Lab::new();
    let server = tls_server(&lab);
    let proxy = Proxy::to(&server);
    let authority = ("SSL_CERT_FILE", path(&lab, "authorities/company.pem"));
    let wrong = proxy.address("wrong-password");
    for (address, code) in
        [(wrong.replace("http:", "socks5:"), "invalid_input"), (wrong, "runner_failed")]
    {
        lab.variables = vec![authority.clone(), ("HTTPS_PROXY", address)];
        let error = format!("{:?}", refusal(lab.replay("https://llm.test/v1", |_| ()), code));
        assert!(error.contains("HTTPS_PROXY") && !error.contains("wrong-password"), "{error}");
    }

    lab.variables = vec![authority, ("HTTPS_PROXY", proxy.address(PROXY_PASSWORD))];
    // A server elsewhere is not taken to be free, so even the default cap needs its cost.
    let unpriced = refusal(lab.replay("https://llm.test/v1", |_| ()), "runner_failed");
    assert!(unpriced.to_string().contains("it reports no cost"), "{unpriced}");
    let free = lab.replay("https://llm.test/v1", |replay| {
        (replay.input_price, replay.output_price) = (Some(0.0), Some(0.0))
    });
    assert_eq!(free.unwrap().mean, Some(1.0));
    let heads = proxy.heads.lock().unwrap();
    assert!(heads.iter().all(|head| head.starts_with("CONNECT llm.test:443 ")), "{heads:?}");
    assert!(heads.iter().all(|head| !head.contains(KEY)));
    assert!(server.requests().iter().all(|request| request.head.contains(KEY)));
}

#[test]
fn a_server_on_loopback_is_called_directly_whatever_proxy_is_set() {
    let mut lab = Lab::new();
    let server = Server::new(Request::answer);
    let proxy = Proxy::to(&server);
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
    lab.variables = names.map(|name| (name, proxy.address(PROXY_PASSWORD))).into();
    assert_eq!(lab.replay(&server.url(), |_| ()).unwrap().mean, Some(1.0));
    assert!(proxy.heads.lock().unwrap().is_empty());
}
