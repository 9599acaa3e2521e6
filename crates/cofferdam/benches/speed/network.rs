//! The proxy beside a direct connection, against a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use crate::bench::{PROGRAM, Project, medians, report};

const GIGABYTE: u64 = 1 << 30;
const CONNECTIONS: u32 = 500;
/// It times itself, so that starting a sandbox is not counted.
const CLIENT: &str = "import socket, sys, time
host, port, size, count = sys.argv[1], *map(int, sys.argv[2:])
address, buffer = (socket.gethostbyname(host), port), bytearray(1 << 16)
start = time.perf_counter()
for _ in range(count):
    with socket.create_connection(address) as server:
        server.sendall(f'GET /{size} HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n'.encode())
        assert sum(iter(lambda: server.recv_into(buffer), 0)) > size
print((time.perf_counter() - start) / count)";

pub fn measure() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(send_zeros));
    let project = Project::new(&format!(
        "touch file; mkdir -p ~/.config/cofferdam
         printf '[network]\\nallow = [\"bench.test\"]\\nroutes = {{ \"bench.test:80\" = \"127.0.0.1:{port}\" }}' > ~/.config/cofferdam/policy.toml"
    ));
    let fetch = |is_inside: bool, size: u64, count: u32| {
        let (mut command, to) = match is_inside {
            true => (project.command(PROGRAM, &["run", "--", "python3"]), ["bench.test", "80"]),
            false => (project.command("python3", &[]), ["127.0.0.1", &port]),
        };
        command.args(["-c", CLIENT]).args(to).args([size.to_string(), count.to_string()]).stdout(Stdio::piped());
        Duration::from_secs_f64(String::from_utf8(command.output().unwrap().stdout).unwrap().trim().parse().unwrap())
    };

    let [own, direct] = medians(9, [&mut || fetch(true, 1, CONNECTIONS), &mut || fetch(false, 1, CONNECTIONS)]);
    let one_millisecond_more = 1.0 + 0.001 / direct.as_secs_f64();
    report("a connection and its request, beside a direct one (1 ms more)", own, direct, one_millisecond_more.floor());

    let before = peak_memory_of_proxy(&project);
    let [own, direct] = medians(9, [&mut || fetch(true, GIGABYTE, 1), &mut || fetch(false, GIGABYTE, 1)]);
    report("downloading 1 GiB, beside a direct connection", own, direct, 1.43);
    let after = peak_memory_of_proxy(&project);
    let ratio = after as f64 / before as f64;
    let missed = if ratio <= 1.1 { "" } else { ", missed" };
    println!(
        "| the proxy's peak memory after 10 GiB, beside before | {after} kB | {before} kB | {ratio:.2} | 1.1{missed} |"
    );
}

/// As many as the request's path says.
fn send_zeros(mut client: TcpStream) {
    static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
    let head: Vec<String> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let mut left: usize = head[0].split([' ', '/']).nth(2).unwrap().parse().unwrap();
    client.set_nodelay(true).unwrap();
    client.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {left}\r\n\r\n").as_bytes()).unwrap();
    while left > 0 {
        left -= client.write(&ZEROS[..left.min(ZEROS.len())]).unwrap();
    }
}

/// In kB.
fn peak_memory_of_proxy(project: &Project) -> u64 {
    let home = format!("HOME={}\0", project.home.path().display());
    let peak = |entry: fs::DirEntry| {
        let read = |name| fs::read_to_string(entry.path().join(name)).ok();
        (read("cmdline")?.contains("__proxy") && read("environ")?.contains(&home)).then_some(())?;
        read("status")?.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    fs::read_dir("/proc").unwrap().flatten().find_map(peak).unwrap()
}
