//! The proxy on plain loopback sockets, which stand in for a sandbox's.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use cofferdam_policy::{Endpoint, HostChoices, NetworkPolicy};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, Question, RCODE, TYPE};

use crate::{Event, Inside, Names, Proxy, Refusal, Secret, SecretSource, Settings, dial};

/// Where each listener that was asked for really is.
#[derive(Clone, Default)]
struct Switchboard(Arc<Mutex<HashMap<SocketAddr, SocketAddr>>>);

impl Inside for Switchboard {
    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        self.0.lock().unwrap().insert(address, listener.local_addr()?);
        Ok(listener)
    }

    fn socket(&self, _: SocketAddr) -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn served_ports(&self) -> io::Result<BTreeSet<u16>> {
        Ok(BTreeSet::new())
    }
}

/// A proxy that allows port 80 of `api.test`, and routes it to `server`.
struct Rig {
    server: TcpListener,
    resolver: UdpSocket,
    switchboard: Switchboard,
    events: mpsc::Receiver<Event>,
    folder: tempfile::TempDir,
    _updates: mpsc::Sender<Settings>,
}

impl Rig {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let (server, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let mut settings = Settings { choices: folder.path().join("hosts.toml"), ..Settings::default() };
        settings.network.allow.insert("api.test:80".parse().unwrap());
        settings.network.routes.insert(api(), server.local_addr().unwrap().to_string().parse().unwrap());
        adjust(&mut settings);

        let [dns, resolver] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        resolver.connect(dns.local_addr().unwrap()).unwrap();
        let (switchboard, (reports, events), (updates, received)) =
            (Switchboard::default(), mpsc::channel(), mpsc::channel());
        let report = Box::new(move |event| drop(reports.send(event)));
        let proxy = Proxy { dns, inside: Box::new(switchboard.clone()), settings, names: Names::default(), report };
        thread::spawn(move || proxy.run(received.into_iter()));
        Self { server, resolver, switchboard, events, folder, _updates: updates }
    }

    fn resolve(&self, name: &str) -> Option<Ipv4Addr> {
        let mut query = Packet::new_query(7);
        query.questions.push(Question::new(Name::new(name).unwrap(), TYPE::A.into(), CLASS::IN.into(), false));
        self.resolver.send(&query.build_bytes_vec().unwrap()).unwrap();
        let mut bytes = [0; 512];
        loop {
            let length = self.resolver.recv(&mut bytes).unwrap();
            let reply = Packet::parse(&bytes[..length]).unwrap();
            match reply.answers.first().map(|answer| &answer.rdata) {
                Some(RData::A(found)) => return Some(found.address.into()),
                _ if reply.id() == 7 && reply.rcode() == RCODE::NameError => return None,
                _ => {}
            }
        }
    }

    /// The client's end and the server's.
    fn connect(&self) -> (TcpStream, TcpStream) {
        let address = (self.resolve("api.test").unwrap(), 80).into();
        let client = TcpStream::connect(self.switchboard.0.lock().unwrap()[&address]).unwrap();
        (client, self.server.accept().unwrap().0)
    }

    /// What arrives when a client sends these pieces.
    fn deliver(&self, pieces: &[&[u8]]) -> Vec<u8> {
        let (mut client, mut server) = self.connect();
        let mut arrived = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                let sent = pieces.iter().try_for_each(|piece| client.write_all(piece));
                sent.and_then(|()| client.shutdown(Shutdown::Write))
            });
            let _ = server.read_to_end(&mut arrived);
        });
        arrived
    }

    fn refusal(&self) -> Refusal {
        let refused = |event| if let Event::Refused(refusal) = event { Some(refusal) } else { None };
        self.events.iter().find_map(refused).unwrap()
    }
}

fn api() -> Endpoint {
    "api.test:80".parse().unwrap()
}

fn head(stream: &mut TcpStream) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        bytes.extend(byte);
    }
    String::from_utf8(bytes).unwrap()
}

fn hello(name: &'static str) -> Vec<u8> {
    let builder = rustls::ClientConfig::builder_with_provider(crate::tls::provider());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let config = builder.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
    let mut bytes = Vec::new();
    rustls::ClientConnection::new(config.into(), name.try_into().unwrap()).unwrap().write_tls(&mut bytes).unwrap();
    bytes
}

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: API.test:80\r\n\r\n";

#[test]
fn only_a_listed_name_gets_an_address_whatever_came_before() {
    let rig = Rig::new();
    let looping_name = [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0xc0, 12, 0, 1, 0, 1];
    for packet in [&[][..], &[0; 3], &[0x7f; 600], &looping_name] {
        rig.resolver.send(packet).unwrap();
    }
    assert!(rig.resolve("API.test").is_some());
    assert_eq!(rig.resolve("other.test"), None);
    assert_eq!(rig.refusal(), Refusal::Closed { host: "other.test".parse().unwrap(), port: None });
}

#[test]
fn requests_and_other_protocols_arrive_byte_for_byte() {
    let rig = Rig::new();
    let large = vec![b'x'; 3 << 20];
    let sized = format!("PUT /a HTTP/1.1\r\nhost: api.test\r\nContent-Length: {}\r\n\r\n", large.len());
    let chunked = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;x\r\nabc\r\n0\r\nSum: 1\r\n\r\n";
    let websocket = b"GET / HTTP/1.1\r\nHost: api.test\r\nUpgrade: websocket\r\n\r\n\x81\x02hi";
    let cases: [&[&[u8]]; 6] = [
        &[GET, sized.as_bytes(), &large, chunked, GET],
        &[websocket],
        &[b"SSH-2.0-client\r\n", GET],
        &[b"\0\0\0\x08\x04\xd2\x16\x2f"],
        &[b"no line end"],
        &[&hello("api.test"), b"more"],
    ];
    for pieces in cases {
        assert!(rig.deliver(pieces) == pieces.concat(), "{}", pieces[0].escape_ascii());
    }
}

#[test]
fn a_request_for_another_host_never_arrives() {
    let rig = Rig::new();
    for request in [
        &b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"[..],
        b"GET / HTTP/1.1\r\nHost: api.test\r\nHost: other.test\r\n\r\n",
        b"GET http://other.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n",
        b"GET http://api.test:80@other.test/ HTTP/1.1\r\n\r\n",
        b"CONNECT other.test:443 HTTP/1.1\r\n\r\n",
    ] {
        assert_eq!(rig.deliver(&[request]), b"");
        assert!(matches!(rig.refusal(), Refusal::Misnamed { .. }));
        assert!(GET.starts_with(&rig.deliver(&[GET, request])));
        assert!(matches!(rig.refusal(), Refusal::Misnamed { .. }));
    }
    assert_eq!(rig.deliver(&[&hello("other.test")]), b"");
    assert_eq!(rig.refusal(), Refusal::misnamed(&api(), "other.test"));
}

#[test]
fn what_is_malformed_is_refused() {
    let rig = Rig::new();
    for opening in [
        &b"\x16\x03\x01\x00\x05\x01\x00\x00\x01x"[..],
        b"GET  / HTTP/1.1\r\nHost: other.test\r\n\r\n",
        b"PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    ] {
        assert_eq!(rig.deliver(&[opening]), b"");
        assert!(rig.refusal().explain(&NetworkPolicy::default()).contains("malformed"));
    }
}

#[test]
fn a_server_may_speak_first_and_answer_after_the_client_has_finished() {
    let rig = Rig::new();
    let (mut client, mut server) = rig.connect();
    server.write_all(b"220 ready\r\n\r\n").unwrap();
    assert_eq!(head(&mut client), "220 ready\r\n\r\n");
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(&server).unwrap(), "");
    server.write_all(b"bye").unwrap();
    drop(server);
    assert_eq!(io::read_to_string(client).unwrap(), "bye");
}

#[test]
fn a_denial_cuts_the_connections_that_are_open() {
    let rig = Rig::new();
    let (client, _server) = rig.connect();
    HostChoices::update(&rig.folder.path().join("hosts.toml"), |it| it.deny("api.test".parse().unwrap())).unwrap();
    assert_eq!(rig.resolve("api.test"), None);
    assert_eq!(io::read_to_string(client).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn a_name_that_resolves_to_this_machine_is_refused() {
    let network = NetworkPolicy { deny: ["192.0.2.9".parse().unwrap()].into(), ..NetworkPolicy::default() };
    let screen = |texts: &[&str]| {
        dial::screen(texts.iter().map(|text| SocketAddr::new(text.parse().unwrap(), 80)).collect(), &api(), &network)
    };
    for address in ["127.0.0.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.1.1", "fe80::1", "192.0.2.9"] {
        assert!(matches!(screen(&[address]), Err(Refusal::Misdirected { .. })), "{address}");
    }
    assert_eq!(screen(&["127.0.0.1", "192.0.2.1"]), Ok(vec!["192.0.2.1:80".parse().unwrap()]));
}

#[test]
fn a_credential_goes_only_into_logins_and_does_not_come_back() {
    let rig = Rig::with(|settings| {
        let (host, source) = ("api.test:80".parse().unwrap(), SecretSource::Value("the-real-one".into()));
        settings.secrets.push(Secret { host, placeholder: "stand-in".into(), source, read_only: true });
    });
    let (mut client, mut server) = rig.connect();
    // The login is "me:stand-in", and must become "me:the-real-one".
    let headers = "Authorization: Basic bWU6c3RhbmQtaW4=\r\nX-Api-Key: stand-in\r\nOrigin: stand-in\r\n\r\n";
    write!(client, "GET / HTTP/1.1\r\n{headers}").unwrap();
    let swapped = "Authorization: Basic bWU6dGhlLXJlYWwtb25l\r\nX-Api-Key: the-real-one\r\nOrigin: stand-in\r\n\r\n";
    assert_eq!(head(&mut server), format!("GET / HTTP/1.1\r\n{swapped}"));
    server.write_all(b"HTTP/1.1 204 No Content\r\nX-Seen: the-real-one\r\n\r\n").unwrap();
    assert!(head(&mut client).contains("X-Seen: stand-in"));

    write!(client, "PUT / HTTP/1.1\r\n{headers}").unwrap();
    assert_eq!(head(&mut server), format!("PUT / HTTP/1.1\r\n{headers}"));
}

#[test]
fn the_companys_proxy_is_taken_except_for_no_proxy_and_routes() {
    let mut settings = Settings::default();
    (settings.proxies.https, settings.proxies.none) = ("proxy.test:3128".into(), ".corp.test, 192.0.2.0/24".into());
    settings.network.routes.insert("routed.test:443".parse().unwrap(), api());
    let rules = crate::rules::Context::new(settings, Box::new(Switchboard::default()), Box::new(drop)).rules();
    let takes_proxy = |endpoint: &str| rules.upstream_proxy(&endpoint.parse().unwrap()).is_some();
    assert!(takes_proxy("api.test:443") && takes_proxy("api.test:22"));
    for endpoint in ["api.test:80", "git.corp.test:443", "192.0.2.7:443", "routed.test:443"] {
        assert!(!takes_proxy(endpoint), "{endpoint}");
    }
}

#[test]
fn a_damaged_query_gets_an_address_only_for_the_allowed_name() {
    let query = |name| {
        let mut query = Packet::new_query(7);
        query.questions.push(Question::new(Name::new(name).unwrap(), TYPE::A.into(), CLASS::IN.into(), false));
        query.build_bytes_vec().unwrap()
    };
    cofferdam_fuzz::bytes(20_000, &["api.test", "api.test.other.test"].map(query), |packet| {
        let address_of = |host: &cofferdam_policy::Host| (*host == api().host).then_some(Ipv4Addr::LOCALHOST);
        let Some(reply) = crate::dns::reply(packet, address_of) else { return };
        assert_eq!(reply[..2], packet[..2]);
        for answer in Packet::parse(&reply).unwrap().answers {
            assert!(answer.name.to_string().trim_end_matches('.').eq_ignore_ascii_case("api.test"));
        }
    });
}

#[test]
fn no_damage_gets_a_hello_or_a_request_for_another_host_through() {
    let rig = Rig::new();
    let chunked = b"POST / HTTP/1.1\r\nHost: other.test\r\nTransfer-Encoding: chunked\r\n\r\n3;x\r\nabc\r\n0\r\n\r\n";
    cofferdam_fuzz::bytes(300, &[&hello("other.test")[..], &hello("api.test"), GET, chunked], |sent| {
        let arrived = rig.deliver(&[sent]);
        assert!(sent.starts_with(&arrived));
        // What a server would make of it.
        let (mut acceptor, mut headers) = (rustls::server::Acceptor::default(), [httparse::EMPTY_HEADER; 64]);
        if let (Ok(_), Ok(Some(accepted))) = (acceptor.read_tls(&mut &arrived[..]), acceptor.accept()) {
            assert_ne!(accepted.client_hello().server_name(), Some("other.test"));
        }
        if httparse::Request::new(&mut headers).parse(&arrived).is_ok_and(|status| status.is_complete()) {
            assert!(!headers.iter().any(|it| it.name.eq_ignore_ascii_case("host") && it.value == b"other.test"));
        }
    });
}
