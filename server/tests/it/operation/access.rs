use super::{ADD, start_server};
use crate::support::{Response, Server};
use dump_testkit::Dump;
use rustix::process::geteuid;
use std::io::BufRead;
use std::process::Command;

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
const RUNS: &str = "api/v1/runs";

fn serve_small_dump(options: &[&str]) -> (Server, Dump) {
    let dump = Dump::default();
    dump.write_call(ADD, &[], &[1.0]);
    (start_server(dump.path(), options), dump)
}

fn read_generated_token(server: &mut Server) -> String {
    let mut line = String::new();
    server.stdout.read_line(&mut line).unwrap();
    line.trim().rsplit_once("?token=").unwrap().1.to_owned()
}

fn get_status(server: &Server, path: &str, headers: &[(&str, &str)]) -> u16 {
    server.send_request("GET", path, headers, "").status
}

fn get_header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers[name].to_str().unwrap()
}

#[test]
fn the_server_user_needs_no_login_on_loopback_and_other_sites_are_rejected() {
    let (server, _dump) = serve_small_dump(&["--allow-host", "https://Tools.test:8443/x,hub.test"]);
    let hosts = [
        ("localhost:9000", 200),
        ("127.0.0.1", 200),
        ("[::1]:9000", 200),
        ("tools.test", 401),
        ("hub.test:80", 401),
        ("other.test", 403),
        ("localhost.other.test", 403),
        ("127.0.0.1.other.test", 403),
        ("other.test@localhost", 403),
    ];
    for (host, expected) in hosts {
        assert_eq!(get_status(&server, RUNS, &[("host", host)]), expected, "{host}");
    }
    for path in ["", "login", "metrics", "api/openapi.json"] {
        assert_eq!(get_status(&server, path, &[("host", "other.test")]), 403, "{path}");
    }
    let origins = [
        (server.url.trim_end_matches('/'), 200),
        ("https://tools.test", 200),
        ("http://other.test", 403),
        ("http://127.0.0.1:1", 403),
        ("null", 403),
    ];
    for (origin, expected) in origins {
        assert_eq!(get_status(&server, RUNS, &[("origin", origin)]), expected, "{origin}");
    }
}

#[test]
fn a_proxied_request_needs_the_generated_token() {
    let (mut server, _dump) = serve_small_dump(&[]);
    let bearer = format!("Bearer {}", read_generated_token(&mut server));
    assert_eq!(server.get_json("session")["can_log_out"], false);
    for header in [("x-forwarded-for", "127.0.0.1"), ("forwarded", "for=192.0.2.1")] {
        assert_eq!(get_status(&server, RUNS, &[header]), 401);
        let session =
            server.send_request("GET", "api/v1/session", &[header, ("authorization", &bearer)], "");
        assert_eq!(session.parse_json()["can_log_out"], true);
    }
}

#[test]
#[ignore = "needs root or sudo, to connect as another user"]
fn another_user_needs_the_generated_token() {
    let (mut server, _dump) = serve_small_dump(&[]);
    let token = read_generated_token(&mut server);
    let url = format!("{}api/v1/{}/npy", server.url, server.list_tensor_paths()[0]);
    let own_uid = geteuid().as_raw();
    let download = |uid: u32, token: &str| {
        let mut command = Command::new(if geteuid().is_root() { "env" } else { "sudo" });
        command.args(["setpriv", &format!("--reuid={uid}"), "curl"]);
        command.args([
            "--disable",
            "--silent",
            "--noproxy",
            "*",
            "--output",
            "/dev/null",
            "--write-out",
            "%{http_code}",
        ]);
        command.args(["--oauth2-bearer", token, &url]);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_eq!(
        [download(own_uid, "x"), download(own_uid + 1, "x"), download(own_uid + 1, &token)],
        ["200", "401", "200"]
    );
}

#[test]
fn a_non_loopback_address_generates_a_token_for_every_route() {
    let (mut server, _dump) = serve_small_dump(&["--host", "0.0.0.0", "--token", ""]);
    let token = read_generated_token(&mut server);
    assert_eq!(token.len(), 48);
    let bearer = format!("Bearer {token}");
    let authorized = [("authorization", bearer.as_str()), ("host", "node7.test")];

    let document = server.send_request("GET", "api/openapi.json", &authorized, "").parse_json();
    let routes = document["paths"].as_object().unwrap().keys();
    let routes = routes.map(|path| path[1..].replace(['{', '}'], ""));
    let others = ["api/openapi.json", "api/absent", "metrics", "assets/start.js"];
    for path in routes.chain(others.map(str::to_owned)) {
        for method in ["GET", "POST"] {
            let response = server.send_request(method, &format!("{path}?token={token}"), &[], "");
            assert_eq!(response.status, 401, "{method} {path}");
            assert_eq!(response.parse_json()["code"], "unauthorized");
        }
    }
    assert_eq!(get_status(&server, RUNS, &authorized), 200);
    assert_eq!(get_status(&server, RUNS, &[authorized[0], ("origin", "http://other.test")]), 403);
    for invalid_header in
        [("authorization", "Bearer wrong"), ("authorization", "Bearer "), ("cookie", "a=")]
    {
        assert_eq!(get_status(&server, RUNS, &[invalid_header]), 401, "{invalid_header:?}");
    }
    assert_eq!(
        ["healthz", "login", "login.css"].map(|path| get_status(&server, path, &[])),
        [200; 3]
    );
}

#[test]
fn login_sets_a_cookie_and_redirects_to_the_requested_page() {
    let (server, _dump) = serve_small_dump(&["--token", "s3cret 令;", "--base-path", "tools/ds/"]);
    let redirect = server.send_request("GET", "runs/a?sort=max&name=x", &[], "");
    let login = get_header(&redirect, "location").strip_prefix("/tools/ds/").unwrap();

    let rejected = server.send_request("POST", login, &[FORM], "token=wrong");
    assert!(rejected.status == 401 && !rejected.headers.contains_key("set-cookie"));

    let token = "token=s3cret+%E4%BB%A4%3B";
    let accepted =
        server.send_request("POST", login, &[FORM, ("x-forwarded-proto", "https")], token);
    assert_eq!(get_header(&accepted, "location"), "/tools/ds/runs/a?sort=max&name=x");
    let (cookie, attributes) = get_header(&accepted, "set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/tools/ds/; Max-Age=2592000; HttpOnly; SameSite=Lax; Secure");
    assert!(!cookie.contains("s3cret"));
    assert_eq!(get_status(&server, RUNS, &[("cookie", &format!("theme=dark; {cookie}"))]), 200);

    let by_link = server.send_request("GET", &format!("runs/a?{token}&sort=max"), &[], "");
    assert_eq!(get_header(&by_link, "location"), "/tools/ds/runs/a?sort=max");
    assert!(get_header(&by_link, "set-cookie").starts_with(cookie));
}

#[test]
fn invalid_tokens_are_rate_limited_and_never_lock_out_a_valid_one() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    let (one, other) = (("x-forwarded-for", "192.0.2.1"), ("x-forwarded-for", "192.0.2.2"));
    let valid_header = ("authorization", "Bearer t");
    let cookie = |value: u32| format!("dumpscope-0={value}");
    let by_cookie = |value| {
        get_status(&server, RUNS, &[one, ("host", "localhost"), ("cookie", &cookie(value))])
    };
    // An outdated cookie counts as one failure, however often it is sent.
    assert_eq!([0; 12].map(by_cookie), [401; 12]);
    assert_eq!([1, 2, 3, 4, 5, 6, 7].map(by_cookie), [401; 7]);
    assert_eq!(get_status(&server, RUNS, &[one, ("authorization", "Bearer u")]), 401);
    assert_eq!(get_status(&server, RUNS, &[one, valid_header]), 200);
    assert_eq!(server.send_request("POST", "login", &[one, FORM], "token=v").status, 401);

    let invalid_header = ("authorization", "Bearer w");
    assert_eq!(get_status(&server, RUNS, &[one, invalid_header]), 429);
    assert_eq!(get_status(&server, RUNS, &[other, invalid_header]), 401);
    assert_eq!(get_status(&server, "metrics", &[one, valid_header]), 200);
    let login = server.send_request("POST", "login", &[one, FORM], "token=t");
    let cookie = get_header(&login, "set-cookie").split_once(';').unwrap().0;
    assert_eq!(get_status(&server, RUNS, &[one, ("cookie", cookie)]), 200);
}

#[test]
fn logout_deletes_the_cookie() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    let response = server.send_request("POST", "logout", &[("host", "localhost:7")], "");
    assert_eq!(get_header(&response, "location"), "/login");
    assert!(get_header(&response, "set-cookie").starts_with("dumpscope-7=; Path=/; Max-Age=0;"));
}

#[test]
fn a_long_link_is_redirected_in_the_body_and_stays_text() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    let padding = "a".repeat(3000);
    let response = server.send_request(
        "POST",
        &format!("login?next=x?{padding}%26%22%3E"),
        &[FORM],
        "token=t",
    );
    assert!(
        response.headers.contains_key("set-cookie") && !response.headers.contains_key("location")
    );
    let page = String::from_utf8(response.body).unwrap();
    assert!(page.ends_with(&format!(r#"content="0;url=/x?{padding}&amp;&quot;>">"#)), "{page}");
}

#[test]
fn login_never_redirects_to_another_site() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    let cases = [
        ("//other.test", "/other.test"),
        ("/%5Cother.test", "/other.test"),
        ("/%09/other.test", "/"),
        ("https://other.test", "/https://other.test"),
        ("x%0D%0Aa:b", "/"),
    ];
    for (next, expected) in cases {
        let response =
            server.send_request("POST", &format!("login?next={next}"), &[FORM], "token=t");
        assert_eq!(get_header(&response, "location"), expected);
    }
}

#[test]
fn the_login_page_uses_the_accepted_language() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    for (languages, button) in [("de, zh-CN;q=0.9, en;q=0.8", "登录"), ("en-GB,zh", "Log in")] {
        let page = server.send_request("GET", "login", &[("accept-language", languages)], "").body;
        let page = String::from_utf8(page).unwrap();
        assert!(page.contains(&format!("<button>{button}</button>")) && !page.contains('{'));
    }
}

#[test]
fn every_response_has_a_strict_content_security_policy() {
    let (server, _dump) = serve_small_dump(&["--token", "t"]);
    for path in ["", "login", "healthz", RUNS] {
        let response = server.send_request("GET", path, &[], "");
        let policy = get_header(&response, "content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("'unsafe-"), "{path}");
        assert_eq!(get_header(&response, "x-content-type-options"), "nosniff");
    }
}

#[test]
fn a_proxy_may_keep_or_strip_the_base_path() {
    let (mut server, _dump) = serve_small_dump(&["--base-path", "/tools/ds"]);
    assert!(server.url.ends_with("/tools/ds/"));
    assert_eq!(server.get("api/openapi.json").parse_json()["servers"][0]["url"], "/tools/ds");
    assert_eq!(server.get_json("runs")["total"], 1);
    server.url = server.url.replace("tools/ds/", "");
    assert_eq!(server.get_json("runs")["total"], 1);
}
