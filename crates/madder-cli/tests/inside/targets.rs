//! `madder targets`, as a user calls it.

use std::process::{Command, Output};

use serde_json::Value;

fn targets(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_madder")).arg("targets").args(arguments).output().unwrap()
}

#[test]
fn each_item_has_a_state_and_all_but_the_used_ones_a_reason() {
    let all: Vec<Value> = serde_json::from_slice(&targets(&["--format", "json"]).stdout).unwrap();
    assert_eq!(all.len(), madder_target::Target::all().count());
    for (target, group) in
        all.iter().flat_map(|target| ["features", "errata", "modes", "user_sgprs"].map(|group| (target, group)))
    {
        for item in target[group].as_array().unwrap() {
            assert_eq!(item["state"] == "used", item["note"].is_null(), "{item}");
            assert_eq!(group == "errata", item["source"].is_string(), "{item}");
        }
    }
}

#[test]
fn the_table_shows_only_what_the_processor_has() {
    let state = |target, name: &str| {
        let text = String::from_utf8(targets(&["--target", target]).stdout).unwrap();
        text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_whitespace().next()?.to_owned()))
    };
    assert_eq!(state("RX 7900 XTX", "TransUseHazard ").unwrap(), "avoided");
    assert_eq!(state("navi31", "DualIssue ").unwrap(), "used");
    assert_eq!(state("gfx900", "ScalarStores ").unwrap(), "not");
    assert_eq!(state("gfx1100", "ScalarStores "), None);
}

#[test]
fn an_unknown_target_suggests_the_nearest() {
    let output = targets(&["--target", "MI300Z"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("the nearest is `MI300"));
}
