//! The files in `deploy` that nothing here can run pass their linters, and agree with the server.

use std::collections::BTreeSet;

use ltod_tests::{Project, Run, Server, toolchain};
use regex::Regex;

use crate::service::support::{answer_link, answer_project};

fn linter(project: &Project, name: &str) -> std::process::Command {
    let mut command = project.command(toolchain::root().join("linters/bin").join(name));
    command.current_dir(toolchain::repository());
    command
}

#[test]
fn the_dashboard_and_the_rules_name_only_what_the_server_exports() {
    let (server, project) = (
        Server::with_flags(&["--metrics-listen=127.0.0.1:0"]),
        answer_project(),
    );
    answer_link(&project, &server).succeeds();
    let metrics = server.metrics();
    let series = Regex::new(r#"ltod_[a-z_]+(\{[a-z]+=\\?"[a-z_]+\\?"\})?"#).unwrap();
    let name = Regex::new("(?m)^ltod_[a-z_]+").unwrap();
    let mut exported: BTreeSet<_> = name.find_iter(&metrics).map(|it| it.as_str()).collect();
    exported.extend(series.find_iter(&metrics).map(|it| it.as_str()));
    let folder = toolchain::repository().join("deploy/monitoring");
    for file in ["dashboard.json", "alerts.yml"] {
        let text = project.read_text(folder.join(file));
        let named: Vec<_> = series
            .find_iter(&text)
            .map(|it| it.as_str().replace('\\', ""))
            .collect();
        assert!(named.len() > 5);
        for series in named {
            assert!(exported.contains(&*series), "{file} names {series}");
        }
    }

    // As rules, the panels' queries get parsed too.
    let dashboard: serde_json::Value =
        serde_json::from_slice(&project.read(folder.join("dashboard.json"))).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["targets"].as_array().unwrap());
    let rule = |target: &serde_json::Value| {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "5m");
        serde_json::json!({ "record": "panel", "expr": query })
    };
    let groups = serde_json::json!({ "groups": [{ "name": "panels", "rules": targets.map(rule).collect::<Vec<_>>() }] });
    project.write("panels.yml", groups.to_string());
    for rules in [project.path("panels.yml"), folder.join("alerts.yml")] {
        linter(&project, "promtool")
            .args(["check", "rules"])
            .arg(rules)
            .succeeds();
    }
    project.write("metrics", metrics);
    let scraped = std::fs::File::open(project.path("metrics")).unwrap();
    linter(&project, "promtool")
        .args(["check", "metrics"])
        .stdin(scraped)
        .succeeds();
}

#[test]
fn the_workflows_the_formula_and_the_launchd_file_pass_their_linters() {
    let project = Project::new();
    let workflows = [
        ".github/workflows/macos.yml",
        "deploy/github-actions.yml",
        "deploy/github-actions-size.yml",
    ];
    linter(&project, "actionlint").args(workflows).succeeds();
    let macos = toolchain::repository().join("deploy/macos");
    let mut rubocop = project.command("rubocop");
    rubocop
        .args(["--cache", "false"])
        .arg(macos.join("ltod.rb"))
        .succeeds();
    let mut plistutil = project.command("plistutil");
    plistutil
        .arg("-i")
        .arg(macos.join("ltod.plist"))
        .args(["-o", "binary.plist"])
        .succeeds();
    assert!(
        project
            .read_text("binary.plist")
            .contains("ProgramArguments")
    );
}
