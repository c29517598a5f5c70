//! The HTML reports, and the language of a report.

use crate::support::Cli;
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, unpack_demo_dumps};

const HTML: [&str; 2] = ["--format", "html"];

#[test]
fn a_report_has_the_verdict_and_status_of_the_table_and_loads_nothing() {
    let (cli, dumps) = (Cli::default(), unpack_demo_dumps());
    let (healthy, wrong_product) =
        (dumps.join("healthy"), create_scripted_dump("Mul 1 2 | 4 5 > 4 15"));
    let reference = [healthy.to_str().unwrap()];
    let cases: [(_, _, &[&str], _, _); 6] = [
        ("diagnose", dumps.join("nan"), &[], 1, 3),
        ("diagnose", healthy.clone(), &[], 0, 2),
        ("compare", dumps.join("perturbed"), &reference, 1, 2),
        ("verify", wrong_product.path().to_owned(), &[], 1, 1),
        ("verify", wrong_product.path().to_owned(), &["--only", "Absent"], 2, 0),
        ("check", dumps.join("nan"), &[], 1, 2),
    ];
    for (command, path, args, expected_status, expected_chart_count) in cases {
        let table = cli.run(command, &path, args);
        let html = cli.run(command, &path, &[args, &HTML].concat());
        assert_eq!([table.status, html.status], [expected_status; 2], "{command} {args:?}");
        let (verdict, page) = (table.stdout.lines().next().unwrap(), html.stdout);
        assert!(page.starts_with("<!DOCTYPE html>") && page.contains(verdict), "{page}");
        assert_eq!(page.matches("<figure>").count(), expected_chart_count, "{command} {args:?}");
        for reference in ["<script", "<link", "src=", "href=", "url(", "@import"] {
            assert!(!page.contains(reference), "the report of {command} has {reference}");
        }
        assert!(page.len() < 100_000, "the report of {command} has {} bytes", page.len());
    }
}

#[test]
fn names_from_a_dump_stay_text() {
    let [target, reference] = [f32::NAN, 2.0].map(|value| {
        let dump = Dump::default();
        dump.write_call("ReduceMean.Default_ReduceMean-op0", &[&[1.0, 3.0]], &[2.0]);
        dump.select_step(0, 1);
        dump.write_call("Abs.Default_<u>\"x-Cell_Abs-op0", &[&[1.0, 2.0]], &[1.0, value]);
        dump.write_call("<u>.Default_<u>-op0", &[&[1.0, value]], &[value]);
        dump
    });
    let cli = Cli::default();
    let reference = [reference.path().to_str().unwrap()];
    for (command, args) in
        [("diagnose", &[][..]), ("compare", &reference), ("verify", &[]), ("check", &[])]
    {
        let page = cli.run(command, target.path(), &[args, &HTML].concat()).stdout;
        assert!(page.contains("&lt;u&gt;&quot;x") && !page.contains("<u>"), "{command}: {page}");
    }
}

#[test]
fn a_report_lists_what_could_not_be_read() {
    let dump = create_scripted_dump("Abs 1 > 1");
    dump.write_tensor_file("Exp.Default_Exp-op0", "output.0", "Float32", b"\x93NUMPY");
    for command in ["diagnose", "check"] {
        let output = Cli::default().run(command, dump.path(), &HTML);
        let (_, errors) = output.stdout.split_once("Files that could not be read").unwrap();
        assert!(output.status == 2 && errors.contains("Exp-op0"), "{output:?}");
    }
}

#[test]
fn the_language_applies_to_the_table_the_page_and_the_download() {
    let (cli, run) = (Cli::default(), unpack_demo_dumps().join("nan"));
    let table = cli.run("diagnose", &run, &["--language", "zh-CN"]).stdout;
    assert!(table.starts_with("nan: Inf 产生于 Exp") && !table.contains("overflowed"), "{table}");
    let page = cli.run("diagnose", &run, &["--language", "zh-CN", "--format", "html"]).stdout;
    let server = cli.start_server(&[]);
    server.wait_until_indexed();
    let download = server.get("api/v1/runs/nan/diagnosis.html?language=zh-CN");
    assert_eq!(
        download.headers["content-disposition"],
        "attachment; filename=\"nan-diagnosis.html\""
    );
    for page in [page, String::from_utf8(download.body).unwrap()] {
        assert!(page.contains("<html lang=\"zh-CN\">") && page.contains("全局梯度范数"), "{page}");
    }
}
