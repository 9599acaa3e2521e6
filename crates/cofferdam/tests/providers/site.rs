//! A shop whose commands run on one provider.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::unistd::Pid;

use crate::served::{Served, http};
use crate::support::{Done, Shop, Underway};

pub struct Site {
    pub shop: Shop,
    pub provider: &'static str,
    /// For e2b. It outlives the shop, whose end kills the remote sandbox.
    pub service: Option<Service>,
}

/// `cofferdam serve --e2b`, in a home of its own.
pub struct Service {
    pub served: Served,
    pub shop: Shop,
}

impl Service {
    pub fn start() -> Self {
        let shop = Shop::new();
        Self { served: shop.serve_with(&["--e2b"]), shop }
    }

    /// `request` reads `GET /path`.
    pub fn control(&self, request: &str, headers: &[&str], body: &str) -> crate::served::Reply {
        let key = format!("X-API-KEY: {}", self.served.agent_token);
        http(&self.served.address, request, &[&[key.as_str()], headers].concat(), body)
    }

    pub fn sandboxes(&self) -> Vec<serde_json::Value> {
        serde_json::from_value(self.control("GET /v2/sandboxes", &[], "").json()).unwrap()
    }
}

impl Site {
    pub fn new(provider: &'static str) -> Self {
        let (mut shop, service) = (Shop::new(), (provider == "e2b").then(Service::start));
        if provider == "microvm" {
            let folder = std::env::var("COFFERDAM_MICROVM").expect("set it to what scripts/install-microvm prints");
            // Without /usr/local, where the host may have a Docker client of any version.
            shop.env.insert("PATH".into(), format!("{}/bin:{folder}/bin:/usr/bin:/bin", shop.home.display()).into());
            shop.env.insert("COFFERDAM_GUEST".into(), format!("{folder}/guest").into());
        }
        if let Some(Service { served, .. }) = &service {
            shop.env.insert("E2B_API_BASE_URL".into(), format!("http://{}", served.address).into());
            shop.env.insert("E2B_API_KEY".into(), served.agent_token.clone().into());
            shop.env.insert("E2B_TEMPLATE_ID".into(), "base".into());
        }
        Self { shop, provider, service }
    }

    /// Whether commands run on another machine, which has nothing of this one but a copy of the workspace.
    pub fn is_remote(&self) -> bool {
        self.service.is_some()
    }

    /// The state of each sandbox at the service.
    pub fn remote_states(&self) -> Vec<String> {
        self.service.iter().flat_map(Service::sandboxes).map(|it| it["state"].as_str().unwrap().to_owned()).collect()
    }

    pub fn run(&self, flags: &[&str], script: &str) -> Done {
        self.shop.run(&[&["--provider", self.provider], flags].concat(), script)
    }

    pub fn stage(&self, script: &str) -> Done {
        self.run(&[], script)
    }

    pub fn transact(&self, script: &str) -> Done {
        self.run(&["--apply"], script)
    }

    pub fn begin(&self, flags: &[&str], script: &str) -> Underway {
        self.shop.begin(&[&["--provider", self.provider], flags].concat(), script)
    }

    /// A script on the host, in which `run` stands for `cofferdam run` on this provider.
    pub fn shell(&self, script: &str) -> Done {
        self.shop.shell(&format!("run() {{ cofferdam run --provider {} \"$@\"; }}\n{script}", self.provider))
    }

    pub fn status(&self) -> serde_json::Value {
        self.shop.cofferdam(&["sandbox", "list", "--json"]).json()["sandboxes"][0].take()
    }

    /// The id of the one transaction that is kept.
    pub fn kept(&self) -> String {
        let status = self.status();
        assert_eq!(status["kept"].as_array().unwrap().len(), 1, "{status}");
        status["kept"][0]["id"].as_str().unwrap().to_owned()
    }

    /// This shop's keeper and all that is in its sandbox or at its service, each with its command line.
    pub fn processes(&self) -> Vec<(Pid, String)> {
        let read = |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).replace('\0', " ");
        let shops = [&self.shop].into_iter().chain(self.service.iter().map(|service| &service.shop));
        let names: Vec<_> = shops.map(|shop| shop.home.file_name().unwrap().to_str().unwrap()).collect();
        let describe = |folder: &Path| {
            let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
            let line = read(folder.join("cmdline"));
            let mounts = read(folder.join("mountinfo"));
            names.iter().any(|name| line.contains(name) || mounts.contains(name)).then_some((pid, line))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| describe(&entry.path())).collect()
    }

    /// Starts a server that `api.test` and `other.test` lead to, of which only the first is allowed, with the credential
    /// `API_TOKEN`. Returns its port, and the lines of the requests that it gets.
    pub fn serve(&mut self, token: &str) -> (u16, Arc<Mutex<String>>) {
        let (listener, seen) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
        let (port, record) = (listener.local_addr().unwrap().port(), seen.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head: String = head.map(|line| line + "\n").collect();
                record.lock().unwrap().push_str(&head);
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nhello\n");
            }
        });
        let routes = format!("'api.test:80' = '127.0.0.1:{port}', 'other.test:80' = '127.0.0.1:{port}'");
        let credential = "[[credential]]\nhost = 'api.test'\nenv = 'API_TOKEN'";
        // The service's policy plays the internet, where both can be reached.
        let routes = format!("routes = {{ {routes} }}");
        self.service.iter().for_each(|it| it.shop.user_policy(&format!("[network]\nallow = ['*.test']\n{routes}")));
        let routes = if self.is_remote() { "" } else { &routes };
        self.shop.user_policy(&format!("[network]\nallow = ['api.test']\n{routes}\n{credential}"));
        self.shop.env.insert("API_TOKEN".into(), token.into());
        (port, seen)
    }
}
