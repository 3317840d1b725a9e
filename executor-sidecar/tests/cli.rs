#![allow(clippy::restriction, reason = "a test may panic")]

use std::process::Command;

#[test]
fn it_refuses_to_start_with_the_cause() {
    for (flags, cause) in [
        (&["--handlers-inline={}"][..], "set --app"),
        (
            &["--app=orders", "--handlers=/none"],
            "cannot use the handlers in /none",
        ),
        (
            &["--app=orders", "--handlers-inline={}"],
            "there is no default token",
        ),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_xxl-sidecar"))
            .arg("--listen=127.0.0.1:0")
            .args(flags)
            .env_clear()
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(cause),
            "{message}"
        );
    }
}
