//! The real `go`, with a module proxy that wants a login.

use crate::servers::{self, Server};
use crate::support::{BLOCKED, Done, Shop};

fn publish(server: &Server, name: &str, license: &str) {
    let script = format!(
        "module=mods.test/Acme/{name}; served='go/mods.test/!acme/{name}/@v'; mkdir -p $served $module@v1.0.0
         echo \"module $module\" | tee $served/v1.0.0.mod > $module@v1.0.0/go.mod
         echo 'package {name}' > $module@v1.0.0/lib.go; printf %s \"$LICENSE\" > $module@v1.0.0/LICENSE
         echo v1.0.0 > $served/list; echo '{{\"Version\": \"v1.0.0\"}}' > $served/v1.0.0.info
         python3 -c 'import sys, zipfile; archive = zipfile.ZipFile(sys.argv[1], \"w\"); list(map(archive.write, sys.argv[2:])); archive.close()' \
           $served/v1.0.0.zip $module@v1.0.0/*"
    );
    Done::of(server.command(&script).env("LICENSE", license)).ok();
}

#[test]
fn go_get_needs_no_set_up_and_the_modules_licence_is_read() {
    let mut shop = Shop::new();
    let (server, token) = servers::https(&shop);
    publish(&server, "free", include_str!("../../../../LICENSE-MIT"));
    publish(&server, "other", include_str!("../../../../LICENSE-APACHE"));
    shop.env.insert("GOPROXY".into(), format!("https://dev:{token}@api.test/go").into());
    shop.env.insert("GOSUMDB".into(), "off".into());
    shop.write("go.mod", "module shop\n\ngo 1.19\n");
    shop.user_policy(&format!(
        "[network]\nroutes = {{ 'api.test:443' = '127.0.0.1:{}' }}\nextra_ca = '~/ca.pem'\n\
         [[rule]]\nid = 'licences'\nkind = 'dependency'\nallow = ['*']\nlicenses = ['MIT']",
        server.port
    ));
    shop.cofferdam(&["network", "allow", "--registries", "--yes"]).says("api.test").ok();
    assert!(!shop.stage("go env").ok().contains(&token));

    let get = |name: &str| {
        let module = format!("mods.test/Acme/{name}");
        shop.transact(&format!("printf 'package shop\\nimport _ \"{module}\"\\n' > {name}.go; go get {module}"))
    };
    get("free").ok();
    assert!(shop.read("go.sum").contains("mods.test/Acme/free v1.0.0") && !shop.exists("../go/pkg/mod"));
    get("other").ends_with(BLOCKED).says("is under Apache-2.0");
}
