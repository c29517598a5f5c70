use super::{ADD, collect_field, start_server, wait_until, write_huge_tensor};
use crate::support::{Cli, Server, run_command};
use dump_testkit::{Dump, unpack_demo_dumps};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::io::Read;

#[test]
fn every_option_has_an_environment_variable() {
    let help = run_command(Cli::default().build_command().args(["serve", "-h"])).stdout;
    let options = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    let names: Vec<_> = options.map(|name| name.to_uppercase().replace('-', "_")).collect();
    assert!(names.len() > 8, "{help}");
    for name in names.iter().map(String::as_str).chain(["PATHS"]) {
        assert!(help.contains(&format!("DUMPSCOPE_{name}")), "{name}");
    }

    let cli = Cli::default();
    let paths =
        std::env::join_paths(["nan", "healthy"].map(|run| unpack_demo_dumps().join(run))).unwrap();
    let mut command = cli.build_command();
    command.arg("serve").env("DUMPSCOPE_PATHS", paths);
    command.envs([("DUMPSCOPE_PORT", "0"), ("DUMPSCOPE_OPEN", "0"), ("DUMPSCOPE_ALLOW_HOST", "")]);
    let runs = Server::start(command, cli).get_json("runs");
    assert_eq!(collect_field(&runs["runs"], "name"), json!(["healthy", "nan"]));
}

#[test]
fn the_variables_that_kubernetes_sets_for_a_service_leave_the_default_port() {
    // With the port in use, by this listener or by another program, the error names it.
    let _listener = std::net::TcpListener::bind("127.0.86.42:8642");
    let (cli, service_url) = (Cli::default(), "tcp://127.0.0.9:80");
    let serve = |port_variable: &str, arguments: &[&str]| {
        let mut command = cli.build_command();
        command.args(["serve", "--host", "127.0.86.42"]).args(arguments).envs([
            ("DUMPSCOPE_PORT", port_variable),
            ("DUMPSCOPE_PORT_80_TCP", service_url),
            ("DUMPSCOPE_SERVICE_HOST", "127.0.0.9"),
            ("DUMPSCOPE_SERVICE_PORT", "80"),
        ]);
        run_command(&mut command).stderr
    };
    let error = serve(service_url, &[]);
    assert!(error.contains("cannot listen on 127.0.86.42:8642"), "{error}");
    for error in [serve("http", &[]), serve("8642", &["--port", service_url])] {
        assert!(error.contains("invalid value"), "{error}");
    }
}

#[test]
fn a_signal_ends_streams_and_indexing_and_the_log_is_json_without_the_token() {
    for signal in [Signal::TERM, Signal::INT] {
        let (dump, cli, mut log) =
            (Dump::default(), Cli::default(), tempfile::NamedTempFile::new().unwrap());
        write_huge_tensor(&dump);
        let mut command = cli.build_command();
        command.args(["serve", "--port", "0", "--log-format", "json", "--log-level", "debug"]);
        command.arg(dump.path()).stderr(log.reopen().unwrap());
        let mut server = Server::start(command, cli);
        server.get("api/v1/runs?token=s3cret");
        let mut events = server.start_request("events");
        events.find(|line| line.starts_with("data:")).unwrap();

        kill_process(Pid::from_child(&server.process), signal).unwrap();
        events.for_each(drop);
        assert_eq!(server.process.wait().unwrap().code(), Some(0));
        let mut text = String::new();
        log.read_to_string(&mut text).unwrap();
        let lines: Vec<Value> = text.lines().map(|l| serde_json::from_str(l).unwrap()).collect();
        assert!(lines.iter().any(|line| line["path"] == "/api/v1/runs" && line["status"] == 200));
        assert!(!text.contains("s3cret") && !text.contains("WARN"), "{text}");
    }
}

#[test]
fn metrics_count_requests_by_route_and_describe_the_volume() {
    let server = start_server(&unpack_demo_dumps(), &[]);
    server.wait_until_indexed();
    for run in ["nan", "healthy", "absent"] {
        server.get(&format!("api/v1/runs/{run}"));
    }
    let series = r#"dumpscope_http_requests_total{route="/api/v1/runs/{run}",status="#;
    assert_eq!(
        [200, 404].map(|code| server.get_metric(&format!("{series}\"{code}\"}}"))),
        [2.0, 1.0]
    );
    assert_eq!(
        server.get_metric("dumpscope_runs"),
        server.get_json("runs")["total"].as_f64().unwrap()
    );
    assert_eq!(
        server.get_metric("dumpscope_indexed_folders"),
        server.get_metric("dumpscope_folders")
    );
}

#[test]
fn heavy_requests_are_limited_and_cancelled_on_disconnect() {
    let dump = Dump::default();
    write_huge_tensor(&dump);
    let server = start_server(dump.path(), &["--max-jobs", "1"]);
    let tensor = &server.list_tensor_paths()[0];
    let corner = format!("api/v1/{tensor}/tile?slice=:4,:4");

    let response = server.start_request(&format!("{tensor}/distribution"));
    wait_until("the job starts", || server.get_metric("dumpscope_heavy_jobs") == 1.0);
    let rejected = server.get(&corner);
    assert_eq!((rejected.status, &rejected.parse_json()["code"]), (429, &json!("busy")));
    let run = server.get_run_path();
    let tensor_routes = ["values", "npy", "call", "call.npz", "change", "trend"]
        .map(|route| format!("{tensor}/{route}"));
    let run_routes = ["verdict", "diagnosis", "map", "check"].map(|route| format!("{run}/{route}"));
    for path in tensor_routes.iter().chain(&run_routes) {
        assert_eq!(server.get(&format!("api/v1/{path}")).status, 429, "{path}");
    }
    assert_eq!(server.get_json("runs")["total"], 1);

    drop(response);
    wait_until("the job stops", || server.get_metric("dumpscope_heavy_jobs") == 0.0);
    assert_eq!(server.get(&corner).status, 200);
}

#[test]
fn stalled_downloads_are_limited_and_end_on_disconnect() {
    let dump = Dump::default();
    write_huge_tensor(&dump);
    let server = start_server(dump.path(), &[]);
    let download = format!("{}/npy", server.list_tensor_paths()[0]);
    let corner = format!("api/v1/{download}?slice=0,:4");
    let mut stalled: Vec<_> = (0..64).map(|_| server.start_request(&download)).collect();
    for response in &mut stalled {
        assert!(response.next().unwrap().contains("200"));
    }
    assert_eq!(server.get(&corner).status, 429);
    drop(stalled);
    wait_until("a download is free", || server.get(&corner).status == 200);
}

#[test]
fn a_request_that_exceeds_a_limit_is_rejected() {
    let dump = Dump::default();
    dump.write_tensor(ADD, "output.0", &[2 << 20], &vec![0.0; 2 << 20]);
    let server = start_server(dump.path(), &["--token", "t"]);
    let form = [("content-type", "application/x-www-form-urlencoded")];
    assert_eq!(server.send_request("POST", "login", &form, &"a".repeat((8 << 20) + 1)).status, 413);

    let server = start_server(dump.path(), &[]);
    let tensor = &server.list_tensor_paths()[0];
    let table = tensor.rsplit_once('/').unwrap().0;
    let cases = [
        (format!("{tensor}/values?slice=:"), 413, "the limit is 1048576"),
        (format!("{table}?name={}", "a".repeat(4097)), 413, "4096 bytes"),
        (format!("{table}?name={}", "a+".repeat(33)), 413, "32 words"),
        (format!("{table}?regex=true&name=(a%7B999%7D)%7B999%7D"), 400, "size limit"),
    ];
    for (path, status, cause) in cases {
        let response = server.get(&format!("api/v1/{path}"));
        assert_eq!(response.status, status, "{cause}");
        assert!(response.parse_json()["message"].as_str().unwrap().contains(cause), "{cause}");
    }
}

#[test]
fn json_responses_are_compressed() {
    let server = start_server(&unpack_demo_dumps().join("nan"), &[]);
    server.wait_until_indexed();
    let table = "api/v1/runs/nan/steps/r0-i0/tensors";
    let compressed = server.send_request("GET", table, &[("accept-encoding", "gzip")], "").body;
    let mut decompressed = Vec::new();
    flate2::read::GzDecoder::new(compressed.as_slice()).read_to_end(&mut decompressed).unwrap();
    assert!(decompressed == server.get(table).body && compressed.len() * 4 < decompressed.len());
}
