#![allow(clippy::restriction, reason = "a test may panic")]

use std::process::Command;

#[test]
fn it_refuses_to_start_with_the_cause() {
    for (flag, cause) in [
        ("--allow-cidr=10.0.0.0/33", "like 10.0.0.0/8"),
        ("--advertise=operator:8080", "--advertise"),
        (
            "--history-url=redis://:hunter2@cache",
            "postgres:// or mysql://",
        ),
        ("--alerts=/none", "cannot use --alerts /none"),
        ("--namespace=shop", "set KUBECONFIG"),
    ] {
        let folder = xxl_e2e::programs::Workshop::new();
        let mut command = Command::new(env!("CARGO_BIN_EXE_xxl-operator"));
        command
            .args(["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0", flag])
            .env_clear();
        let message = xxl_e2e::process::run(
            command
                .env("KUBECONFIG", "/none")
                .env("XXL_DATA_DIR", folder.path("")),
            "",
        )
        .unwrap_err();
        assert!(
            message.contains(cause) && !message.contains("hunter2"),
            "{message}"
        );
    }
}
