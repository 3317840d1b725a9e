//! A selector that is accepted matches what Kubernetes would.

#![no_main]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use xxl_scheduler::Labels;

fn matches_in_kubernetes(selector: &LabelSelector, labels: &Labels) -> bool {
    let mut pairs = selector.match_labels.iter().flatten();
    let mut expressions = selector.match_expressions.iter().flatten();
    pairs.all(|(key, value)| labels.get(key) == Some(value))
        && expressions.all(|expression| {
            let value = labels.get(&expression.key);
            let mut listed = expression.values.iter().flatten();
            match expression.operator.as_str() {
                "In" => listed.any(|listed| Some(listed) == value),
                "NotIn" => listed.all(|listed| Some(listed) != value),
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                other => panic!("{other} was accepted"),
            }
        })
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let Ok((written, labels)) = serde_json::from_slice::<(LabelSelector, Labels)>(json) else {
        return;
    };
    if let Ok(selector) = xxl_crds::compile::selector("podSelector", &written) {
        let expected = matches_in_kubernetes(&written, &labels);
        assert_eq!(selector.matches(&labels), expected);
    }
});
