use proptest::prelude::*;

use super::{Document, Viewer};
use crate::model::{AttemptRecord, Attribute, Code, Node, Record, Setting, Topology};

fn page(graph: &str) -> String {
    format!(
        "<!doctype html>\n<html>\n<head>\n<title>t</title>\n</head>\n\
         <body>\n<main id=\"graph\">\n{graph}\n</main>\n</body>\n</html>\n"
    )
}

fn read(text: &str) -> Document {
    Document::read(text.into())
}

fn ids(document: &Document) -> Vec<&str> {
    document.topology.nodes.iter().map(|node| node.id.as_str()).collect()
}

fn edit(document: &Document, change: impl FnOnce(&mut Topology)) -> Document {
    let mut wanted = Topology::clone(&document.topology);
    change(&mut wanted);
    document
        .rewrite(&wanted, Viewer::Keep)
        .unwrap()
        .unwrap_or_else(|| Document::read(document.bytes().into()))
}

fn attempt() -> Record {
    Record::Attempt(AttemptRecord {
        usage: Default::default(),
        reason: None,
        why: None,
        outcome: "failed".into(),
        agent: None,
        at: None,
    })
}

const B: &str = r#"<article class="node" id="b"><h3>b</h3></article>"#;

/// Markup whose meaning depends on what is around it, among some that is harmless.
const LOOSE_MARKUP: [&str; 20] = [
    "",
    "",
    "",
    "",
    "",
    "\n  ",
    "text",
    "<p>note</p>",
    "<div>",
    "</div>",
    "<p>",
    "</p>",
    "<b>",
    "<table>",
    "<td>",
    "<data>",
    "</data>",
    "</h3>",
    "<li>",
    "<!-- c -->",
];

#[test]
fn a_change_to_plain_articles_needs_no_whole_parse() {
    let needs_whole_parse = |contents: &str| {
        let document = read(&page(&format!("<article class=node id=a>{contents}</article>{B}")));
        let mut wanted = Topology::clone(&document.topology);
        wanted.nodes.iter_mut().for_each(|node| node.records.push(attempt()));
        let (bytes, edits) = document.splice(&wanted, Viewer::Keep).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        super::in_articles::read_back(&document, &edits, &text, &wanted).is_none()
    };
    assert!(!needs_whole_parse("<h3>a</h3>\n<p class=\"objective\">a &lt; b</p>"));
    assert!(needs_whole_parse("<h3>a</h3></div>"));
}

#[test]
fn typos_that_would_lose_data_are_errors() {
    use Code::*;
    for (graph, code) in [
        (r#"<article class="node" id="a" data-verify="grep "> 0" n"></article>"#, Quoting),
        (r#"<article class="node" id="a" data-verify="echo "x=1" | sh"></article>"#, Quoting),
        (r#"<article class="node" id="a" data-verify='grep 'a b' f'></article>"#, Quoting),
        (r#"<article class="node" id="a" data-verify="test "$x" = y"></article>"#, Quoting),
        (r#"<article class="node" id="a" data-verify=make></article>"#, Quoting),
        (r#"<article class="node" id="a" data-deps="b><h3>a</h3></article>"#, Quoting),
        (r#"<article class="node" id="a" data-deps="b”></article>"#, Quoting),
        (r#"<article class="node" id="a"> data-deps="b"></article>"#, Quoting),
        (r#"<article class="node" id="a" data-deps="b", data-files="f"></article>"#, Quoting),
        (r#"<article class="node" id="a"><h3>x <y z="</h3></article>"#, Quoting),
        (r#"<meta name="th:verify" content="test -f "a b"">"#, Quoting),
        (r#"<div class="hyperedge" data-id="h" data-members=b c></div>"#, Quoting),
        (r#"<div class="hyperedge" data-id="h" data-member="b"></div>"#, NearMiss),
        (
            r#"<div class="hyperedge" data-id="h" data-members="b" data-depends="b"></div>"#,
            NearMiss,
        ),
        (r#"<meta name="th:verfy" content="make">"#, NearMiss),
        (r#"<article id="a"></article>"#, LostNode),
        (r#"<article class="task" id="a"></article>"#, LostNode),
        (r#"article class="node" id="a"></article>"#, LostNode),
        (r#"<div data-id="h" data-members="b"></div>"#, LostNode),
        (r#"<article class="node" id="a"><h3 data-deps="b">a</h3></article>"#, LostNode),
        ("<svg>", LostNode),
        (r#"<!-- note -->article class="node" id="a"></article>"#, LostNode),
        (r#"<h2>Wave 2</h2>< article class="node" id="a"></article>"#, LostNode),
        (r#"</article class="node" id="a"></article>"#, LostNode),
        (r#"<!article class="node" id="a"></article>"#, LostNode),
        (r#"<articleclass="node" id="a"></article>"#, LostNode),
        (r#"<section class="nod" id="a" data-status="todo"></section>"#, LostNode),
        (r#"<article class="node" id="a"><h3 data-protect="t">a</h3></article>"#, LostNode),
        ("<!-- note ->\n<article class=node id=a><p>x --> y</p></article>", Unclosed),
        (r#"<article class="node" id="a"><p>In <main></p></article>"#, Unclosed),
        (r#"<article class="node" id="a"> data-deps="b" <h3>a</h3></article>"#, Quoting),
        (r#"<article class="node" id="a" data-verify="make' data-deps='b"></article>"#, Quoting),
        (r#"<article class="node" id="a" data-deps "b"></article>"#, Quoting),
        (r#"<div class="hyperedge" data-id="h" data-from="b"></div>"#, NearMiss),
        (
            r#"<div class="hyperedge" data-id="h" data-members="b" data-verify="make"></div>"#,
            NearMiss,
        ),
        (r#"<meta name="th-proof" content="required">"#, NearMiss),
        (r#"<meta property="th:verify" content="make">"#, NearMiss),
        (r#"<article class="node" id="a"><h3>Use <template></h3></article>"#, Unclosed),
        (r#"<article class="node" id="a"><h3>Use <textarea></h3></article>"#, Unclosed),
        (
            r#"<article class="node" id="a"><h3><style></h3></article><article class="node" id="c"></style></article>"#,
            Unclosed,
        ),
        (r#"<!-- one <article class="node" id="a"></article> <!-- two -->"#, Unclosed),
        (r#"<article class="node" id="a b"></article>"#, BadId),
        (r#"<article class="node" id="none"></article>"#, BadId),
        (r#"<article class="node" id="a" data-gate="make test"></article>"#, BadValue),
        (r#"<article class="node" id="a" data-timeout="soon"></article>"#, BadValue),
        (r#"<article class="node" id="a" data-protect="/etc/hosts"></article>"#, BadValue),
        (r#"<meta name="th:proof" content="requried">"#, BadValue),
        (r#"<meta name="th:version" content="3">"#, NewerVersion),
        (r#"</main><main id="graph">"#, NotATopology),
    ] {
        let errors = read(&page(&format!("{graph}\n{B}"))).errors;
        assert_eq!(errors.first().map(|error| error.code), Some(code), "{graph}: {errors:?}");
    }
}

#[test]
fn a_script_in_a_title_is_caught_though_the_viewer_closes_it() {
    let text =
        page(&format!("<article class=\"node\" id=\"a\"><h3>Drop <script></h3></article>\n{B}"))
            .replace("</body>", "<script>1</script></body>");
    assert_eq!(read(&text).errors[0].code, Code::Unclosed);
}

#[test]
fn harmless_forms_are_read_as_meant() {
    for graph in [
        "<article class=node id=a data-deps=b></article>",
        r#"<ARTICLE CLASS="Node wide" ID=" a " DATA-DEPS = 'b'></ARTICLE>"#,
        r#"<article class="node" id="a" data-deps="b"/>"#,
        r#"<article class="node" id="a" data-deps="b"><h3>never closed"#,
        r#"<article class="node"id="a"data-deps="b" hidden data-owner></article>"#,
        r#"<div class="node" id="a" data-deps="b"></div>"#,
        r#"<section><article class="node" id="a" data-deps="b"><p>1 < 2 > 0, Vec<T></article></section>"#,
        r#"<article class="node" id="a" data-deps="b" data-verify='grep "<article class=x>" f'></article>"#,
        r#"<article class="node" id="a" data-deps="b"><script>"<article class=node id=x></article>"</script></article>"#,
    ] {
        let document = read(&page(&format!("{graph}\n{B}")));
        assert_eq!(document.errors, [], "{graph}");
        assert_eq!(
            (ids(&document), &document.topology.nodes[0].deps[..]),
            (vec!["a", "b"], &["b".to_owned()][..]),
            "{graph}"
        );

        // `rewrite` itself checks that each of these edits reads back.
        let edited = edit(&document, |topology| {
            topology.nodes[0].title = "new".into();
            topology.nodes[0].objective = "goal".into();
            topology.nodes[0].records.push(attempt());
            topology.nodes.push(Node::new("c".parse().unwrap()));
        });
        assert_eq!(
            ids(&edit(&edited, |topology| drop(topology.nodes.remove(0)))),
            ["b", "c"],
            "{graph}"
        );
    }
}

#[test]
fn a_bare_flag_is_set_and_an_empty_one_is_not() {
    let document =
        read(&page(r#"<article class="node" id="a" data-once data-isolate=""></article>"#));
    assert_eq!(
        (document.topology.nodes[0].once, document.topology.nodes[0].isolate),
        (true, false)
    );
}

#[test]
fn every_truncation_of_the_graph_is_an_error() {
    let whole = page(&format!(
        "<article class=\"node\" id=\"a\">\n  <h3>a — é</h3><!-- c -->\n</article>\n{B}"
    ));
    for length in 0..whole.find("</main>").unwrap() + "</main".len() {
        assert!(
            !Document::read(whole.as_bytes()[..length].into()).errors.is_empty(),
            "cut at {length}"
        );
    }
}

#[test]
fn limits_are_refused_by_name() {
    assert_eq!(read(&page(&("<div>".repeat(509) + &"</div>".repeat(509)))).errors, []);
    for graph in [
        "<div>".repeat(510),
        "<div>".repeat(500_000),
        (0..400).map(|n| format!("<p><b id={n}>")).collect::<String>() + &"<p>x".repeat(100_000),
    ] {
        let errors = read(&page(&graph)).errors;
        assert!(errors[0].code == Code::Limit && errors[0].message.contains("512"), "{errors:?}");
    }
}

#[test]
fn new_lines_follow_the_files_own_layout() {
    let before = page("\t<article class=\"node\" id=\"a\">\n\t\t<h3>a</h3>\n\t</article>")
        .replace('\n', "\r\n");
    let after = edit(&read(&before), |topology| topology.nodes[0].records.push(attempt()));
    let expected =
        before.replace("</h3>", "</h3>\r\n\t\t<data class=\"attempt\" value=\"failed\"></data>");
    assert_eq!(after.bytes(), expected.as_bytes());
}

#[test]
fn the_viewer_is_put_in_once_and_refreshed_in_place() {
    let bare = read(&page(B));
    let viewed = bare.rewrite(&bare.topology, Viewer::Refresh).unwrap().unwrap();
    assert!(viewed.has_viewer() && !bare.has_viewer());
    assert!(viewed.rewrite(&viewed.topology, Viewer::Refresh).unwrap().is_none());

    let text = String::from_utf8(viewed.bytes().into()).unwrap();
    let older = read(&text.replace("<style>", "<style>/* older */"));
    assert_eq!(
        older.rewrite(&older.topology, Viewer::Refresh).unwrap().unwrap().bytes(),
        viewed.bytes()
    );

    let with_a_node_inside =
        read(&text.replace("<style>", "<article class=\"node\" id=\"c\"></article><style>"));
    assert!(with_a_node_inside.rewrite(&with_a_node_inside.topology, Viewer::Refresh).is_err());
}

/// Generates text of any characters except NUL, favouring those that are special in HTML.
fn any_text() -> impl Strategy<Value = String> {
    let awkward = [
        "\"",
        "'",
        "<",
        ">",
        "&",
        "&amp;",
        "&#10;",
        ";",
        " ",
        "\n",
        "\r",
        "\t",
        "\\",
        "—",
        "a — ",
        "</h3>",
        "<!--",
        "-->",
        "<script>",
        "' data-deps='",
        "<article class=node>",
        "\n<<<<<<< x\n",
        "\u{feff}",
    ];
    let piece = prop_oneof![
        prop::sample::select(awkward.to_vec()).prop_map(str::to_owned),
        any::<char>().prop_filter("NUL", |&c| c != '\0').prop_map(String::from)
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

/// Generates text that an author might leave between elements.
fn filler() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\r\n",
        "  ",
        "\t",
        "<!-- é <b> -->",
        "<p data-mine='1'>caf&eacute; é</p>",
        "<hr/>",
        "<data class=\"mine\" value=\"1\"></data>",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..4)
        .prop_map(|pieces| pieces.concat())
}

fn encode(text: &str, encoding: usize) -> Vec<u8> {
    let with_mark = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => with_mark.into(),
        2 => with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => with_mark.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        4 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => encoding_rs::WINDOWS_1252.encode(text).0.into(),
    }
}

proptest! {
    #![proptest_config(crate::seeded(384))]

    #[test]
    fn any_text_survives_a_write_and_a_read(
        title in any_text(),
        objective in any_text(),
        text in any_text(),
        is_new: bool,
    ) {
        let text = format!("{text}x{text}");
        let before = read(&page(if is_new {
            ""
        } else {
            "<article class=node id=a data-verify='old'>\n\
            <h3>\n old\n</h3><p class=objective> old </p></article>"
        }));
        let after = edit(&before, |topology| {
            let mut node = topology.nodes.pop().unwrap_or(Node::new("a".parse().unwrap()));
            (node.title, node.objective) = (title.clone(), objective.clone());
            node.set(Attribute::Verify, &text).unwrap();
            node.set(Attribute::Reason, &text).unwrap();
            topology.nodes.push(node);
            topology.settings.set(Setting::Verify, &text);
        });
        let reread = Document::read(after.bytes().into());
        let node = &reread.topology.nodes[0];
        prop_assert_eq!(&reread.errors, &[]);
        prop_assert_eq!((&node.title, &node.objective), (&title, &objective));
        prop_assert_eq!(
            (node.command(), reread.topology.settings.get(Setting::Verify)),
            (Some(&text[..]), Some(&text[..]))
        );
        prop_assert_eq!(node.get(Attribute::Reason), Some(text));
    }

    #[test]
    fn an_edit_leaves_every_other_byte_alone(
        gaps in prop::collection::vec(filler(), 5),
        encoding in 0..6_usize,
    ) {
        let file = |gate: &str, record: &str| {
            let [g0, g1, g2, g3, g4] = &gaps[..] else { unreachable!() };
            let a = format!(
                "<article  class='node' id=a\n data-verify={gate} data-owner = 'é'>{g1}\n  <h3>a — t</h3>{g2}<i>end</i>{record}\n\
                </article>"
            );
            encode(&page(&format!("{g0}{a}{g3}{B}{g4}")), encoding)
        };
        let before = Document::read(file("'old'", ""));
        let after =
            edit(&before, |topology| topology.nodes[0].set(Attribute::Verify, "a && b").unwrap());
        prop_assert_eq!(after.bytes(), file("\"a &amp;&amp; b\"", ""));

        let recorded = edit(&before, |topology| topology.nodes[0].records.push(attempt()));
        let line = "\n  <data class=\"attempt\" value=\"failed\"></data>";
        prop_assert_eq!(recorded.bytes(), file("'old'", line));
        let undone = edit(&recorded, |topology| topology.nodes[0].records.clear());
        prop_assert_eq!(undone.bytes(), before.bytes());
    }

    #[test]
    fn an_edit_inside_articles_reads_back_as_a_whole_parse_does(
        around in prop::collection::vec(prop::sample::select(&LOOSE_MARKUP[..]), 5),
        is_changed in any::<[bool; 2]>(),
        text in any_text(),
        encoding in 0..6_usize,
    ) {
        let [g0, g1, g2, g3, g4] = &around[..] else { unreachable!() };
        let graph = format!(
            "{g0}<article class=node id=a data-owner=é>{g1}<h3>a</h3>{g2}</article>{g3}{B}{g4}\
            <div class=hyperedge data-id=h data-members='a b'></div>"
        );
        let mut document = Document::read(encode(&page(&graph), encoding));
        for records in [vec![attempt(), attempt()], vec![attempt()], vec![]] {
            let mut wanted = Topology::clone(&document.topology);
            for (node, _) in wanted.nodes.iter_mut().zip(is_changed).filter(|(_, is)| *is) {
                let _ = node.set(Attribute::Verify, &format!("{text}{}", records.len()));
                (node.objective, node.records) = (text.repeat(records.len()), records.clone());
            }
            let Ok(Some(after)) = document.rewrite(&wanted, Viewer::Keep) else { break };
            let parsed = Document::read(after.bytes().into());
            prop_assert_eq!(&parsed.topology, &after.topology);
            prop_assert_eq!(&parsed.layout, &after.layout);
            prop_assert_eq!(parsed.errors.len(), after.errors.len());
            document = after;
        }
    }

    #[test]
    fn no_corruption_of_a_page_panics(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6_usize, any_text()), 1..5),
    ) {
        let mut bytes = page(&format!(
            "<article class=\"node\" id=\"a\" data-deps=\"b\">\n\
            <h3>é</h3><!-- c --></article>{B}"
        ))
        .into_bytes();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
        }
        let document = Document::read(bytes);
        prop_assert_eq!(document.excerpts(&document.errors).len(), document.errors.len());
        let mut wanted = Topology::clone(&document.topology);
        wanted
            .nodes
            .iter_mut()
            .for_each(|node| (node.title, node.records) = ("t".into(), vec![attempt()]));
        if let Ok(Some(after)) = document.rewrite(&wanted, Viewer::Refresh) {
            prop_assert_eq!(&*after.topology, &wanted);
        }
    }
}
