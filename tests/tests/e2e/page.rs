//! The page that `--html` writes, driven in a real browser.

use ltod_tests::{Arch, Project, Run, Server};
use serde_json::{Value, json};

use crate::size::program;

const HELPERS: &str = "
    const all = selector => [...document.querySelectorAll(selector)];
    const texts = selector => all(selector).map(it => it.textContent);
    const names = () => texts('#parts td:first-child');
    const press = (selector, text) => all(selector).find(it => it.textContent.startsWith(text)).click();
    const type = text => { byId('search').value = text; search(); };";

/// Runs `steps` in the page, and returns what they return.
fn in_browser(project: &Project, command: &str, steps: &str) -> Value {
    project
        .ltoctl(command)
        .args(["--html", "page.html"])
        .succeeds();
    let driver = format!(
        "<script>{{ {HELPERS}
           const said = JSON.stringify((() => {{ try {{ {steps} }} catch (error) {{ return error.stack; }} }})());
           document.documentElement.textContent = '@' + encodeURIComponent(said).replaceAll('%', '=') + '@';
         }}</script>"
    );
    project.write("driven.html", project.read_text("page.html") + &driver);
    let mut browser = project.command("chromium");
    browser.args(
        "--headless --disable-gpu --disable-quic --no-first-run --dump-dom --window-size=1280,900"
            .split(' '),
    );
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    browser.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    browser.arg(format!(
        "--user-data-dir={}",
        project.path("profile").display()
    ));
    let page = browser.arg(project.path("driven.html")).succeeds().stdout;
    let mut parts = page.split('@').nth(1).expect("the steps ran").split('=');
    let mut said = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        said.push(u8::from_str_radix(&part[..2], 16).unwrap());
        said.extend(part[2..].bytes());
    }
    let said: Value = serde_json::from_slice(&said).unwrap();
    assert!(said.is_object(), "the steps threw: {said}");
    said
}

#[test]
fn the_page_zooms_searches_sorts_and_colours_by_growth() {
    let (server, project) = (Server::start(), program(Arch::Arm64));
    let link = |more| {
        project
            .ltod(&server)
            .many_shards()
            .line("-o app main.o libshapes.a libassets.a")
            .line(more)
            .succeeds()
    };
    link("");
    project.native("big.c", "const char movie[300000] = { 1 };");
    link("big.o");
    let steps = "
        const colours = ['big.o', 'padding'].map(name => all('.tile').find(it => it.title.startsWith(name)).style.background);
        const movie = all('.tile').find(it => it.title.startsWith('big.o')).textContent;
        press('#parts button', 'libshapes.a');
        const objects = names();
        all('.tile').find(it => it.title.startsWith('libshapes.a(square.o)')).click();
        const [path, bySize] = [texts('#path button'), names()];
        press('#parts th button', 'Name');
        const byName = names();
        press('#path button', 'all');
        type('TABLE');
        return { colours, movie, objects, path, bySize, byName, found: texts('#parts td:nth-child(3)') };";
    let seen = in_browser(&project, "size", steps);
    assert_ne!(seen["colours"][0], seen["colours"][1]);
    assert_eq!(seen["movie"], "big.o293.0 KiB (+293.0 KiB)");
    assert_eq!(
        seen["objects"],
        json!(["libshapes.a(circle.o)", "libshapes.a(square.o)"])
    );
    assert_eq!(seen["path"], json!(["all", "libshapes.a"]));
    assert_eq!(
        [&seen["bySize"][0], &seen["bySize"][1]],
        ["[string literals]", "_table"]
    );
    assert_eq!(
        seen["byName"],
        json!(["[string literals]", "_helper", "_square", "_table"])
    );
    assert_eq!(seen["found"], json!(["400", "200"]));
}

#[test]
fn names_stay_text_in_a_browser() {
    let (server, project) = (Server::start(), Project::new());
    let (archive, symbol) = (
        "a' onclick='x\"><img src=x>.a",
        "_</script><!--<script>alert(1)</script>",
    );
    let source = format!(
        "int odd(void) __asm__(\"{symbol}\"); int odd(void) {{ return 1; }} int even(int x) {{ return x / 3; }}"
    );
    project.archive(archive, &[project.bitcode("odd.c", &source)]);
    let link = project.ltod(&server).many_shards().args([
        "-dylib",
        "-o",
        "<i>lib",
        "-force_load",
        archive,
    ]);
    let shards = link.succeeds().count("shards_compiled");
    let steps = "
        const libraries = names();
        type('alert');
        return { libraries, found: names(), fates: texts('#fates td:first-child'), shards: all('.bar.shard').length,
                 markup: all('img, i, [onclick]').length, scripts: all('script').length };";
    let seen = in_browser(&project, "explain", steps);
    assert!(
        seen["libraries"]
            .as_array()
            .unwrap()
            .contains(&archive.into())
    );
    assert_eq!([&seen["found"], &seen["fates"]], [&json!([symbol]); 2]);
    assert_eq!(
        [&seen["markup"], &seen["scripts"], &seen["shards"]],
        [0, 3, shards]
    );
}

#[test]
fn two_hundred_thousand_symbols_make_few_elements() {
    let (server, project) = (Server::start(), Project::new());
    project.native(
        "many.s",
        &(0..200_000)
            .map(|n| format!("_function_{n}: ret\n"))
            .collect::<String>(),
    );
    project
        .ltod(&server)
        .line("-dylib -o lib many.o")
        .succeeds();
    let steps = "
        type('function_');
        const [legend, elements] = [byId('legend').textContent, all('*').length];
        type('function_199999');
        return { legend, elements, found: names() };";
    let seen = in_browser(&project, "size", steps);
    assert!(seen["legend"].as_str().unwrap().contains("200,000 found"));
    assert!(seen["elements"].as_u64().unwrap() < 5000);
    assert_eq!(seen["found"], json!(["_function_199999"]));
}
