//! `render`, `export` and `serve`, as far as they can be tested without a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::json;

use crate::proof::proven_chain;
use crate::support::{FILE, Project};

const OLD_STYLE: &str = "<style>\n  main#graph { display: none }\n</style>";
const OLD_HEADER: &str = "<header><h1 id=\"title\"></h1><div class=\"legend\"></div></header>";
const OLD_SCRIPT: &str =
    "<script>\n  draw(document.querySelectorAll('#graph article.node'));\n</script>";
const GRAPH: &str = "\n<!-- wave one -->\n\
    <article class=\"node\" id=\"a\" data-status=\"todo\" data-verify=\"make\" data-owner=\"me\">\n  <header><h3>a — A</h3></header>\n</article>\n</main>";

#[test]
fn render_and_adopt_replace_the_old_viewer_and_keep_all_else() {
    let main = format!("<main id=\"graph\" hidden>{GRAPH}");
    let stages = [
        format!("<div id=\"stage\"><svg id=\"edges\"></svg></div>\n{main}"),
        format!("<div id=\"stage\">\n<svg></svg>\n{main}\n</div>"),
    ];
    for (stage, command) in stages.iter().zip(["render", "adopt --workdir ."]) {
        let project = Project::empty();
        let mine = "<script type=\"application/json\">{\"graph\": 1}</script>\n<style>p { color: red }</style>";
        let head = "<!doctype html>\n<head>\n<meta name=\"th:project\" content=\"old\">";
        project.write(
            FILE,
            &format!(
                "{head}\n{OLD_STYLE}\n</head>\n<body>\n{OLD_HEADER}\n\
            {stage}\n{OLD_SCRIPT}\n{mine}\n</body>\n"
            ),
        );
        project.topo(command).ok();
        project.unchanged_by(|| project.topo("render").ok());

        let page = project.read(FILE);
        assert!(page.starts_with(head));
        let after_the_viewer = page.split_once("<!-- /topo:viewer -->").unwrap().1;
        assert_eq!(
            after_the_viewer,
            format!("\n</head>\n<body>\n<main id=\"graph\">{GRAPH}\n{mine}\n</body>\n")
        );
        assert!(!page.contains(OLD_STYLE));
    }
}

#[test]
fn without_the_old_stage_an_authors_header_and_script_stay() {
    let project = Project::typed("");
    project.replace(FILE, "<body>", &format!("<body>{OLD_STYLE}{OLD_HEADER}{OLD_SCRIPT}"));
    project.topo("render").ok();
    assert!(project.read(FILE).contains(&format!("{OLD_STYLE}{OLD_HEADER}{OLD_SCRIPT}")));
}

#[test]
fn exported_json_has_definitions_states_edges_and_waves() {
    let project = proven_chain();
    project.sh("topo set c --priority 1 --isolate; echo more >> c").ok();
    let export = project.unchanged_by(|| project.topo("export json").ok().json());
    assert_eq!(export["edges"], json!([{"from": "a", "to": "b"}, {"from": "b", "to": "c"}]));
    assert_eq!(export["waves"], json!([["a"], ["b"], ["c"]]));
    let fields = ["state", "deps", "files", "priority", "isolate"]
        .map(|key| export["nodes"][2][key].clone());
    assert_eq!(fields, [json!("stale"), json!(["b"]), json!(["c"]), json!(1), json!(true)]);
    assert_eq!(export["nodes"][2]["receipt"], project.show("c")["receipt"]);
}

struct Served {
    server: Child,
    address: String,
}

impl Served {
    fn new(project: &Project) -> Self {
        let mut server = project.spawn("serve --port 0");
        let mut url = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut url).unwrap();
        Self {
            server,
            address: url.trim().trim_start_matches("http://").trim_end_matches('/').into(),
        }
    }

    /// The status code, and the whole response.
    fn ask(&self, request: &str, host: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(
                format!("{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")
                    .as_bytes(),
            )
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path}"), &self.address)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

#[test]
fn serve_gives_the_page_as_it_would_be_written_now() {
    let project = proven_chain();
    project.sh("rm -r topology/.topo").ok();
    let served = Served::new(&project);
    assert!(served.get("/").1.contains("id=\"c\" data-status=\"done\""));
    project.write("c", "edited");
    assert!(project.unchanged_by(|| served.get("/")).1.contains("id=\"c\" data-status=\"stale\""));
    assert!(!project.path("topology/.topo").exists() && project.runs().is_empty());
}

#[test]
fn serve_is_read_only_and_answers_only_to_loopback_names() {
    let project = proven_chain();
    let served = Served::new(&project);
    assert!(served.address.starts_with("127.0.0.1:"));
    for (host, status) in [
        ("localhost:9", 200),
        ("[::1]:9", 200),
        ("LOCALHOST", 200),
        ("example.test", 403),
        ("localhost.example.test", 403),
        ("127.0.0.1:1@example.test", 403),
        ("", 403),
    ] {
        for path in ["/", "/state", "/spec/a", "/log/a"] {
            assert_eq!(served.ask(&format!("GET {path}"), host).0, status, "{path} as {host}");
        }
    }
    for request in ["POST /", "PUT /spec/a", "DELETE /log/a"] {
        assert_eq!(served.ask(request, "localhost").0, 405);
    }
    let port = served.address.rsplit(':').next().unwrap();
    project.topo(&format!("serve --port {port}")).exits(1).notes("--port");
}

#[test]
fn serve_gives_no_file_but_the_page_specs_and_logs() {
    let project = proven_chain();
    project
        .sh("echo secret > ../outside.md; echo secret > .env; echo secret > topology/GOAL.md")
        .ok();
    project
        .sh("ln -sf ../../../outside.md topology/nodes/a.md; \
        topo set b --spec ../../outside.md; topo set c --spec ../.env")
        .ok();
    project.sh("ln -sf ../../../.env topology/.topo/logs/a.log; topo add d --verify false").ok();
    let served = Served::new(&project);
    for path in [
        "/spec/a",
        "/spec/b",
        "/spec/c",
        "/log/a",
        "/GOAL.md",
        "/../.env",
        "/spec/..%2FGOAL.md",
        "/log/..%2F..%2F..%2F.env",
        "/.topo/lock",
    ] {
        let (status, response) = served.get(path);
        assert!(matches!(status, 204 | 404) && !response.contains("secret"), "{path}: {response}");
    }
    let (status, spec) = served.get("/spec/d");
    assert!(
        status == 200
            && spec.contains("text/plain")
            && spec.contains("nosniff")
            && spec.contains("# d")
    );
}
