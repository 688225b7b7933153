//! What every store must do, on files, on a git branch and on PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

#[path = "../../tests/support/postgres.rs"]
mod postgres;

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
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
    let store = open();
    let mut records = Vec::new();
    let mut last = None;
    let large = "x".repeat(limits::RECORD_BYTES as usize - 1000);
    for text in ["é\\u0000 '\\\\", &large, &large].into_iter().chain(["small"; 100]) {
        records.push(record(last.as_ref(), text));
        last = Some(Cursor::after(last.as_ref(), &records[records.len() - 1], Offset::default()));
    }
    let size = store.size().unwrap();
    let appended = store.append(None, &records).unwrap();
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
                let store = open();
                let mut head = start;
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
    let store = open();
    let foreign = record(None, "another ledger");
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
    let store = open();
    let blobs = [Vec::new(), (0..=255).collect(), vec![0; 3 << 20], Vec::new()];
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
    let absent = BlobHash::of(b"absent");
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

#[track_caller]
fn assert_later_layout<T>(result: Result<T, Error>) {
    let error = result.err();
    assert!(
        matches!(error, Some(Error::LaterLayout { version, .. }) if version == LAYOUT + 1),
        "{error:?}"
    );
}

fn a_later_layout_is_refused_with_nothing_changed(open: Open<'_>, set_layout: &dyn Fn(u64)) {
    let opened_earlier = open();
    let last = head(&*opened_earlier).unwrap();
    let blobs = opened_earlier.list_blobs().unwrap();
    set_layout(LAYOUT + 1);

    assert_later_layout(opened_earlier.lock());
    assert_later_layout(opened_earlier.size());
    assert_later_layout(open().create());
    assert_later_layout(open().lock());
    assert_later_layout(open().size());
    assert_later_layout(walk::<Error>(&*open(), None, |_| Ok(())));
    assert_later_layout(open().append(Some(&last), &[record(Some(&last), "")]));
    assert_later_layout(open().displace(&last, b""));
    assert_later_layout(open().put_blobs(&[b"new".to_vec()]));
    assert_later_layout(open().destroy(&blobs));
    assert_later_layout(open().list_blobs());
    assert_later_layout(read_blobs(&*open(), &blobs, |_, _| ()).remove(0));

    set_layout(LAYOUT);
    assert_eq!(head(&*open()), Some(last));
    assert_eq!(open().list_blobs().unwrap(), blobs);
    drop(opened_earlier.lock().unwrap());
}

/// Runs every shared check. `set_layout` changes the store's layout version behind its back.
fn suite(open: Open<'_>, set_layout: &dyn Fn(u64)) {
    open().create().unwrap();
    lines_come_back_exactly_from_any_offset(open);
    an_append_is_only_ever_at_the_head(open);
    writers_that_take_the_lock_make_one_chain(open);
    the_last_line_can_be_set_aside(open);
    blobs_are_kept_once_until_they_are_destroyed(open);
    a_later_layout_is_refused_with_nothing_changed(open, set_layout);
}

fn set_folder_layout(dir: &Path, version: u64) {
    fs::write(dir.join("layout"), format!("{version}\n")).unwrap();
}

fn database(url: &str) -> Box<dyn Store> {
    Box::new(PostgresStore::new(Address::parse(url).unwrap()))
}

#[test]
fn files_pass_the_suite() {
    let dir = tempfile::tempdir().unwrap();
    suite(&|| Box::new(FileStore::new(dir.path(), Durability::Unsynced)), &|version| {
        set_folder_layout(dir.path(), version)
    });
}

#[test]
fn only_a_new_folder_is_given_a_layout_file() {
    let dir = tempfile::tempdir().unwrap();
    let open = || FileStore::new(dir.path(), Durability::Unsynced);
    let layout = dir.path().join("layout");
    open().create().unwrap();
    assert_eq!(fs::read_to_string(&layout).unwrap(), "1\n");

    fs::remove_file(&layout).unwrap();
    open().create().unwrap();
    let _lock = open().lock().unwrap();
    open().append(None, &[record(None, "")]).unwrap();
    assert_eq!(cursors(&open(), None).len(), 1);
    assert!(!layout.exists());
}

#[test]
fn a_folder_with_a_later_layout_and_no_log_is_a_ledger_and_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path(), Durability::Unsynced);
    // This is what a crash during `create` can leave.
    set_folder_layout(dir.path(), LAYOUT);
    assert!(!FileStore::exists(dir.path()));
    store.check_layout().unwrap();

    set_folder_layout(dir.path(), LAYOUT + 1);
    assert!(FileStore::exists(dir.path()));
    assert_later_layout(store.stamp());
    assert_later_layout(store.read(Offset::default()));
    assert_later_layout(store.settle());
    assert_later_layout(store.create());
    assert_later_layout(store.lock());
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_layout_file_may_end_in_crlf_but_must_hold_a_version() {
    let dir = tempfile::tempdir().unwrap();
    let check = |contents: &str| {
        fs::write(dir.path().join("layout"), contents).unwrap();
        FileStore::new(dir.path(), Durability::Unsynced).check_layout()
    };
    check("1\r\n").unwrap();
    for contents in ["", "0\n", "two columns\n"] {
        assert!(check(contents).unwrap_err().to_string().ends_with("must hold a version number"));
        assert!(!FileStore::exists(dir.path()));
    }
}

/// A bare repository, and the repositories `first`, `second` and `editor` that use it as a remote.
struct Repositories(tempfile::TempDir);

impl Repositories {
    fn new() -> Self {
        let repositories = Self(tempfile::tempdir().unwrap());
        for arguments in ["--bare remote", "first", "second", "editor"] {
            repositories.git(".", &format!("init {arguments}")).unwrap();
        }
        repositories
    }

    fn git(&self, repository: &str, arguments: &str) -> Result<String, Error> {
        let mut git = git::command(&self.0.path().join(repository));
        git.args(["-c", "user.name=example", "-c", "user.email=example@example.invalid"]);
        Ok(String::from_utf8(git::output(git.args(arguments.split(' ')))?).unwrap())
    }

    fn open(&self, repository: &str) -> git::GitStore {
        let work_tree = self.0.path().join(repository);
        let copy = work_tree.join(".git/copy");
        let branch = git::Branch {
            git_dir: work_tree.join(".git"),
            work_tree,
            remote: "../remote".into(),
            anchor: "refs/tip".into(),
            may_prompt: false,
        };
        let members = || Some([Signer::from_seed(&[7; 32]).public_key()].into());
        git::GitStore::new(&copy, Durability::Unsynced, branch, None, Box::new(members))
    }

    /// Appends one record with one blob, as a command does.
    fn append(&self, repository: &str, blob: &str) {
        let store = self.open(repository);
        let _lock = store.lock().unwrap();
        let last = head(&store);
        store.put_blobs(&[blob.into()]).unwrap();
        store.append(last.as_ref(), &[record(last.as_ref(), "")]).unwrap();
    }

    fn branch_layout(&self) -> Option<String> {
        self.git("remote", "show evoledger:layout").ok()
    }

    /// Pushes a commit that holds only a layout file, or nothing.
    fn push_layout(&self, version: Option<u64>) {
        let run = |arguments| self.git("editor", arguments).unwrap();
        run("fetch ../remote evoledger");
        run("checkout --detach FETCH_HEAD");
        run("rm -r --ignore-unmatch .");
        if let Some(version) = version {
            set_folder_layout(&self.0.path().join("editor"), version);
            run("add layout");
        }
        run("commit --allow-empty --no-gpg-sign -m layout");
        run("push ../remote HEAD:refs/heads/evoledger");
    }
}

#[test]
fn a_branch_states_its_layout_only_if_it_did_from_the_start() {
    let repositories = Repositories::new();
    let erase = |blob: &str| {
        let store = repositories.open("first");
        let _lock = store.lock().unwrap();
        assert!(store.rewrite_without(&[BlobHash::of(blob.as_bytes())]).unwrap());
    };
    let publish_afresh = || {
        repositories.git("remote", "branch -D evoledger").unwrap();
        let store = repositories.open("first");
        let _lock = store.hold().unwrap();
        store.publish(&store.compare().unwrap(), &[]).unwrap();
    };
    for repository in ["first", "first", "second"] {
        repositories.append(repository, repository);
        assert_eq!(repositories.branch_layout().unwrap(), "1\n");
    }
    erase("first");
    assert_eq!(repositories.branch_layout().unwrap(), "1\n");

    repositories.push_layout(None);
    repositories.append("first", "third");
    assert_eq!(repositories.branch_layout(), None);
    erase("third");
    assert_eq!(repositories.branch_layout(), None);

    publish_afresh();
    assert_eq!(repositories.branch_layout().unwrap(), "1\n");
}

#[test]
fn nothing_is_taken_from_or_pushed_to_a_branch_with_a_later_layout() {
    let repositories = Repositories::new();
    repositories.append("first", "blob");
    repositories.push_layout(Some(LAYOUT + 1));
    let tip = repositories.git("remote", "rev-parse evoledger").unwrap();
    for store in [repositories.open("first"), repositories.open("second")] {
        assert_later_layout(store.refresh());
        assert_later_layout(store.lock());
        assert_later_layout(store.compare());
        assert_later_layout(store.destroy(&[BlobHash::of(b"blob")]));
    }
    assert_eq!(repositories.git("remote", "rev-parse evoledger").unwrap(), tip);
    assert_eq!(repositories.open("first").list_blobs().unwrap().len(), 1);
    let second = repositories.open("second");
    assert_eq!((head(&second), second.list_blobs().unwrap()), (None, Vec::new()));

    // A layout file that was pushed by mistake is mended without a force-push.
    repositories.push_layout(Some(LAYOUT));
    second.refresh().unwrap();
    assert_eq!(cursors(&second, None).len(), 1);
}

/// The suite passes in one clone, and a second clone then reads the same from the remote.
#[test]
fn git_passes_the_suite() {
    let repositories = Repositories::new();
    let open = |repository: &str| -> Box<dyn Store> { Box::new(repositories.open(repository)) };
    let copy = repositories.0.path().join("first/.git/copy");
    suite(&|| open("first"), &|version| set_folder_layout(&copy, version));

    let first = open("first");
    let second = open("second");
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
    suite(&|| database(&server.url("owner")), &|version| {
        server.sql(&format!("UPDATE evoledger_head SET version = {version}"));
    });
}

#[test]
fn postgres_gives_many_blobs_in_one_query() {
    let server = Server::start();
    let store = database(&server.url("owner"));
    store.create().unwrap();
    store.put_blobs(&[b"stored".to_vec()]).unwrap();
    let mut peeked = Vec::new();
    let hashes = [BlobHash::of(b"absent"), BlobHash::of(b"stored")];
    store.peek_blobs(&hashes, &mut |index, bytes| peeked.push((index, bytes.to_vec())));
    assert_eq!(peeked, [(1, b"stored".to_vec())]);
}

/// Passes everything on, but hangs up in place of the reply to the first append.
fn lossy_proxy(port: u16, has_lost: Arc<AtomicBool>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let mut from = client.try_clone().unwrap();
            let mut to = server.try_clone().unwrap();
            let has_lost = Arc::clone(&has_lost);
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
    let server = Server::start();
    let has_lost = Arc::new(AtomicBool::new(false));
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
