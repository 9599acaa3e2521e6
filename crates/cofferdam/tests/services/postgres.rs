use crate::servers::Server;
use crate::support::Shop;

#[test]
fn postgres_is_reached_on_localhost_or_by_name_once_listed() {
    const PROGRAMS: &str = "PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin | tail -1)";
    let server = Server::start(
        &[],
        &format!("{PROGRAMS}; initdb --no-sync -A trust -U shop data"),
        &format!("{PROGRAMS}; exec postgres -D data -h 127.0.0.1 -p $PORT -k '' -F"),
    );
    let (shop, port) = (Shop::new(), server.port);
    let query = |host: &str, port: u16| format!("psql -X -h {host} -p {port} -U shop -Atc 'select 6 * 7' postgres");
    crate::support::wait_until("it takes queries", || shop.shell(&query("127.0.0.1", port)).status == 0);
    shop.stage(&query("localhost", port)).ends_with(2);

    let routes = format!("routes = {{ 'db.test:5432' = '127.0.0.1:{port}' }}");
    shop.user_policy(&format!("[network]\nhost_ports = [{port}]\nallow = ['db.test:5432']\n{routes}"));
    assert_eq!(shop.stage(&query("localhost", port)).ok(), "42\n");
    assert_eq!(shop.stage(&query("db.test", 5432)).ok(), "42\n");
}
