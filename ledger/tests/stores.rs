//! What every store must do, on files, on a git branch and on PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

#[path = "../../tests/support/postgres.rs"]
mod postgres;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use evoledger_ledger::*;
use evoledger_schemas::{
    BlobHash, Body, Channel, FORMAT, Nonce, RawEvent, RequestId, Seq, Timestamp, limits,
};
use postgres::Server;

type Open<'a> = &'a (dyn Fn() -> Box<dyn Store> + Sync);

fn record(head: Option<&Cursor>, text: &str) -> Signed {
    let signer = Signer::from_seed(&[7; 32]);
    let body = Body {
        format: FORMAT,
        nonce: head.is_none().then_some(Nonce::from_bytes([1; 16])),
        ledger: head.map(|head| head.ledger),
        seq: head.map_or(Seq::FIRST, |head| head.seq.next()),
        prev: head.map(|head| head.hash),
        at: Timestamp::from_millis(0),
        actor: "example".parse().unwrap(),
        key: signer.public_key(),
        channel: Channel::Script,
        request: RequestId::from_bytes([0; 16]),
        events: vec![RawEvent::new("note", 1, &format!("\"{text}\"")).unwrap()],
    };
    signer.sign(&body).unwrap()
}

fn cursors(store: &dyn Store, from: Option<Cursor>) -> Vec<Cursor> {
    let mut all = Vec::new();
    assert_eq!(
        walk::<Error>(store, from, |record| {
            all.push(record.cursor);
            Ok(())
        })
        .unwrap(),
        End::Clean
    );
    all
}

fn head(store: &dyn Store) -> Option<Cursor> {
    cursors(store, None).pop()
}

fn lines_come_back_exactly_from_any_offset(open: Open<'_>) {
    let (store, mut records, mut last) = (open(), Vec::new(), None);
    let large = "x".repeat(limits::RECORD_BYTES as usize - 1000);
    for text in ["é\\u0000 '\\\\", &large, &large].into_iter().chain(["small"; 100]) {
        records.push(record(last.as_ref(), text));
        last = Some(Cursor::after(last.as_ref(), &records[records.len() - 1], Offset::default()));
    }
    let (size, appended) = (store.size().unwrap(), store.append(None, &records).unwrap());
    store.create().unwrap();
    assert!(store.size().unwrap() > size);
    assert!(
        store
            .read(Offset::default())
            .unwrap()
            .map(|line| line.unwrap().bytes)
            .eq(records.iter().map(Signed::line))
    );
    let all = cursors(&*open(), None);
    assert_eq!(
        (all[102].offset, cursors(&*store, Some(all[49]))),
        (appended.offset, all[50..].to_vec())
    );
    assert!(holds(&*store, &all[49]).unwrap() && is_unchanged(&*store, &all[49]).unwrap());
}

fn an_append_is_only_ever_at_the_head(open: Open<'_>) {
    let store = open();
    let before = head(&*store);
    store.append(before.as_ref(), &[record(before.as_ref(), "first")]).unwrap();
    let after = head(&*store);
    let mut elsewhere = after.unwrap();
    elsewhere.offset.0 += 1 << 30;
    for stale in [None, before, Some(elsewhere)] {
        assert!(matches!(
            open().append(stale.as_ref(), &[record(stale.as_ref(), "late")]),
            Err(Error::HeadMoved)
        ));
    }
    assert_eq!(head(&*store), after);
}

fn writers_that_take_the_lock_make_one_chain(open: Open<'_>) {
    let start = head(&*open());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let (store, mut head) = (open(), start);
                for _ in 0..10 {
                    let _lock = store.lock().unwrap();
                    head = cursors(&*store, head).pop().or(head);
                    store.append(head.as_ref(), &[record(head.as_ref(), "")]).unwrap();
                }
            });
        }
    });
    assert_eq!(cursors(&*open(), start).len(), 80);
}

fn the_last_line_can_be_set_aside(open: Open<'_>) {
    let (store, foreign) = (open(), record(None, "another ledger"));
    let before = head(&*store).unwrap();
    let line = foreign.line().to_vec();
    store.append(Some(&before), &[foreign]).unwrap();
    assert_eq!(
        walk::<Error>(&*store, Some(before), |_| Ok(())).unwrap(),
        End::Foreign(line.clone())
    );
    store.displace(&before, &line).unwrap();
    store.append(Some(&before), &[record(Some(&before), "")]).unwrap();
    assert_eq!(cursors(&*store, Some(before)).len(), 1);
}

fn blobs_are_kept_once_until_they_are_destroyed(open: Open<'_>) {
    let (store, blobs) = (open(), [Vec::new(), (0..=255).collect(), vec![0; 3 << 20], Vec::new()]);
    let hashes = blobs.each_ref().map(|bytes| BlobHash::of(bytes));
    for batch in [&blobs[..], &blobs[1..2], &[]] {
        store.put_blobs(batch).unwrap();
    }
    assert!(
        hashes
            .iter()
            .zip(&blobs)
            .all(|(hash, bytes)| read_blob(&*open(), *hash).unwrap() == *bytes)
    );
    assert_eq!(store.list_blobs().unwrap().len(), 3);
    let (absent, mut peeked) = (BlobHash::of(b"absent"), Vec::new());
    store
        .peek_blobs(&[absent, hashes[1]], &mut |index, bytes| peeked.push((index, bytes.to_vec())));
    assert_eq!(peeked, [(1, blobs[1].clone())]);
    let many: Vec<_> =
        hashes[..2].iter().cycle().take(300).chain([&hashes[2], &absent]).copied().collect();
    let fits = read_blobs(&*store, &many, |index, bytes| BlobHash::of(bytes) == many[index]);
    assert_eq!(fits.into_iter().position(|fits| !fits.is_ok_and(|fits| fits)), Some(301));
    for _ in 0..2 {
        store.destroy(&hashes[..2]).unwrap();
    }
    assert_eq!(
        (store.get_blob(hashes[1]).unwrap(), store.list_blobs().unwrap()),
        (None, vec![hashes[2]])
    );
}

fn suite(open: Open<'_>) {
    open().create().unwrap();
    lines_come_back_exactly_from_any_offset(open);
    an_append_is_only_ever_at_the_head(open);
    writers_that_take_the_lock_make_one_chain(open);
    the_last_line_can_be_set_aside(open);
    blobs_are_kept_once_until_they_are_destroyed(open);
}

fn database(url: &str) -> Box<dyn Store> {
    Box::new(PostgresStore::new(Address::parse(url).unwrap()))
}

#[test]
fn files_pass_the_suite() {
    let dir = tempfile::tempdir().unwrap();
    suite(&|| Box::new(FileStore::new(dir.path(), Durability::Unsynced)));
}

/// The suite passes in one clone, and a second clone then reads the same from the remote.
#[test]
fn git_passes_the_suite() {
    let dir = tempfile::tempdir().unwrap();
    for arguments in ["--bare remote", "first", "second"] {
        git::output(git::command(dir.path()).arg("init").args(arguments.split(' '))).unwrap();
    }
    let open = |clone: &str| -> Box<dyn Store> {
        let (work_tree, git_dir) = (dir.path().join(clone), dir.path().join(clone).join(".git"));
        let (copy, remote, anchor) = (git_dir.join("copy"), "../remote".into(), "refs/tip".into());
        let branch = git::Branch { work_tree, git_dir, remote, anchor, may_prompt: false };
        let members = || Some([Signer::from_seed(&[7; 32]).public_key()].into());
        Box::new(git::GitStore::new((&copy, Durability::Unsynced), branch, None, Box::new(members)))
    };
    suite(&|| open("first"));

    let (first, second) = (open("first"), open("second"));
    drop(second.lock().unwrap());
    let last = head(&*second);
    assert_eq!(last, head(&*first));
    first.append(last.as_ref(), &[record(last.as_ref(), "winner")]).unwrap();
    let late = second.append(last.as_ref(), &[record(last.as_ref(), "loser")]);
    assert!(matches!(late, Err(Error::HeadMoved)));
    drop(second.lock().unwrap());
    assert_eq!(head(&*second), head(&*first));
    assert_eq!(second.list_blobs().unwrap(), first.list_blobs().unwrap());
}

#[test]
fn postgres_passes_the_suite() {
    let server = Server::start();
    suite(&|| database(&server.url("owner")));
    server.sql("UPDATE evoledger_head SET version = 2");
    assert!(matches!(
        database(&server.url("owner")).size(),
        Err(Error::Database(DatabaseFault::LaterVersion, _))
    ));
}

/// Passes everything on, but hangs up in place of the reply to the first append.
fn lossy_proxy(port: u16, has_lost: Arc<AtomicBool>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to, has_lost) =
                (client.try_clone().unwrap(), server.try_clone().unwrap(), Arc::clone(&has_lost));
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut reply = [0; 1 << 16];
                while let Ok(length @ 1..) = server.read(&mut reply) {
                    let is_append = reply[..length].windows(8).any(|tag| tag == b"INSERT 0");
                    if (is_append && !has_lost.swap(true, Ordering::SeqCst))
                        || client.write_all(&reply[..length]).is_err()
                    {
                        break;
                    }
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    own
}

#[test]
fn an_append_whose_reply_is_lost_is_stored_once_and_acknowledged() {
    let (server, has_lost) = (Server::start(), Arc::new(AtomicBool::new(false)));
    let port = lossy_proxy(server.port, Arc::clone(&has_lost));
    let store =
        database(&server.url("owner").replace(&format!(":{}/", server.port), &format!(":{port}/")));
    store.create().unwrap();
    store.append(None, &[record(None, "once")]).unwrap();
    assert_eq!((has_lost.load(Ordering::SeqCst), cursors(&*store, None).len()), (true, 1));
}

#[test]
fn tls_is_verified_as_the_address_asks() {
    let server = Server::start();
    let connects = |host: &str, query: &str| match database(&format!(
        "{}?{query}",
        server.url("owner").replace("127.0.0.1", host)
    ))
    .create()
    {
        Ok(()) => true,
        Err(Error::Database(DatabaseFault::Tls | DatabaseFault::Login, _)) => false,
        Err(other) => panic!("{other}"),
    };
    assert!(!connects("localhost", "sslmode=require"));
    server.sh(r#"new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "$@"; }
        new -subj /CN=authority -keyout ca.key -out ca.pem; new -subj /CN=other -keyout other.key -out other.pem
        new -subj /CN=server -keyout data/server.key -out data/server.crt -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
        echo ssl=on >>data/postgresql.conf; echo 'hostssl all all 127.0.0.1/32 scram-sha-256' >data/pg_hba.conf"#);
    server.control("restart");
    let trusting = |file: &str| format!("sslrootcert={}", server.path(file).display());
    for (host, query, expected) in [
        ("localhost", trusting("ca.pem"), true),
        ("localhost", trusting("other.pem"), false),
        ("127.0.0.1", trusting("ca.pem"), false),
        ("127.0.0.1", trusting("ca.pem") + "&sslmode=verify-ca", true),
        ("127.0.0.1", trusting("other.pem") + "&sslmode=verify-ca", false),
        ("127.0.0.1", trusting("data/server.crt"), true),
        ("localhost", "sslmode=require".into(), true),
        ("localhost", String::new(), true),
        ("localhost", "sslmode=disable".into(), false),
        // By its name, this server is on another machine.
        ("db.example.org", "hostaddr=127.0.0.1".into(), false),
    ] {
        assert_eq!(connects(host, &query), expected, "{host} {query}");
    }
}
