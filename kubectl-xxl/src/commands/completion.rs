//! Completion for `kubectl-xxl` by a shell script, and for `kubectl xxl` by the program that
//! kubectl asks.

use clap::{CommandFactory, Parser};
use kube::ResourceExt;
use xxl_crds::XxlJob;

use crate::args::Cli;
use crate::cluster::Cluster;
use crate::output::{say, write};

/// kubectl runs the program of this name with the words typed so far.
pub const HELPER: &str = "kubectl_complete-xxl";
/// Tells the shell to offer no file names.
const NO_FILES: &str = ":4";

pub fn print_script(shell: clap_complete::Shell) {
    // The generator for bash takes a hyphen in the name for the start of a subcommand.
    const STAND_IN: &str = "kubectlxxl";
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut Cli::command().name(STAND_IN),
        STAND_IN,
        &mut script,
    );
    write(&String::from_utf8_lossy(&script).replace(STAND_IN, "kubectl-xxl"));
}

pub async fn offer(mut words: Vec<String>) {
    let (typed, mut root) = (words.pop().unwrap_or_default(), Cli::command());
    root.build();
    let command = words.iter().find_map(|word| root.find_subcommand(word));
    let candidates = match command {
        _ if typed.starts_with('-') => command
            .unwrap_or(&root)
            .get_arguments()
            .filter_map(|flag| Some(format!("--{}", flag.get_long()?)))
            .collect(),
        Some(command) if command.has_subcommands() => command
            .get_subcommands()
            .filter(|_| words.last().is_some_and(|last| last == command.get_name()))
            .map(|command| command.get_name().to_owned())
            .collect(),
        None => root
            .get_subcommands()
            .map(|command| command.get_name().to_owned())
            .collect(),
        Some(command)
            if command
                .get_positionals()
                .any(|word| word.get_id().as_str().contains("job")) =>
        {
            job_names(&words).await.unwrap_or_default()
        }
        Some(_) => Vec::new(),
    };
    for candidate in candidates
        .iter()
        .filter(|candidate| candidate.starts_with(&typed))
    {
        say(candidate);
    }
    say(NO_FILES);
}

async fn job_names(words: &[String]) -> Option<Vec<String>> {
    let line = ["kubectl-xxl"]
        .into_iter()
        .chain(words.iter().map(String::as_str))
        .chain(["job"]);
    let cluster = Cluster::connect(&Cli::try_parse_from(line).ok()?.scope)
        .await
        .ok()?;
    Some(
        cluster
            .list::<XxlJob>(Some(&cluster.namespace), "")
            .await
            .ok()?
            .iter()
            .map(ResourceExt::name_any)
            .collect(),
    )
}
