//! `kbheal schema` and `kbheal completions`

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// The paths of the fields under `schema` that lack a description.
fn undescribed(schema: &Value, path: &str) -> Vec<String> {
    let inner = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object());
    let mut found: Vec<String> = inner.flat_map(|inner| undescribed(inner, path)).collect();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        found.extend(undescribed(field, &path));
        found.extend((!field["description"].is_string()).then_some(path));
    }
    found
}

#[test]
fn the_schema_describes_every_field_of_every_kind() {
    let all = kbheal(&["schema"]).json();
    let kinds = all["properties"]["kind"]["enum"].as_array().unwrap();
    assert_eq!(
        json!(kinds),
        json!([
            "HealingPolicy",
            "HealingLimits",
            "PostProvisionPolicy",
            "PolicyTest",
            "EngineRecipe",
            "Delegation",
            "DrillWaiver",
            "RestoreTest"
        ])
    );
    for (kind, case) in kinds.iter().zip(all["allOf"].as_array().unwrap()) {
        let alone = kbheal(&["schema", &kind.as_str().unwrap().to_lowercase()]).json();
        assert_eq!(alone["properties"], case["then"]["properties"]);
        assert_eq!(undescribed(&alone, ""), [""; 0]);
    }
    assert!(!all.to_string().contains("x-check") && !all.to_string().contains("null"));
}

#[test]
fn the_schema_has_the_defaults_and_what_is_required() {
    let spec = &kbheal(&["schema", "HealingPolicy"]).json()["properties"]["spec"];
    assert_eq!(
        json!([spec["required"], spec["additionalProperties"], spec["properties"]["for"]["default"]]),
        json!([["when", "rebuild"], false, "5m"])
    );
    assert_eq!(kbheal(&["schema", "Pod"]).code, Some(2));
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = kbheal(&["completions", "bash"]).stdout;
    let complete = |words: &str, call: &str| {
        let program =
            format!("{script}\nCOMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); {call}; echo $COMPREPLY");
        let folder = Folder::with(&[("complete.sh", program.as_bytes())]);
        let output =
            Command::new("bash").arg(folder.0.path().join("complete.sh")).output().expect("this test needs bash");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("kbheal vali", "_kbheal kbheal vali kbheal"), "validate\n");
    assert_eq!(complete("kbheal validate --deny", "_kbheal kbheal --deny validate"), "--deny-warnings\n");
}

#[test]
fn the_other_shells_get_a_script_too() {
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert!(kbheal(&["completions", shell]).stdout.contains("deny-warnings"), "{shell}");
    }
    assert_eq!(kbheal(&["completions"]).code, Some(2));
}
