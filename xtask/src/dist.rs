//! `cargo xtask dist`: the release archive and the npm package, each tried as a user would, outside the checkout.

use crate::programs::entries;
use crate::shell::{Result, Scratch, VERSION, cargo, options, output, run, workspace};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub const TRIP: &str = "Lisbon from London, 10-14 May, two adults";

const GREETING: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"#,
    r#""clientInfo":{"name":"xtask","version":"1"}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    "\n",
    r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#,
    "\n"
);

pub fn packages(args: &[String]) -> Result {
    let [binary, target] = options(args, ["--binary", "--target"])?;
    let binary = binary.map_or_else(|| build(target, &[]), |given| Ok(fs::canonicalize(given)?))?;
    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let target = target.unwrap_or(&host);
    let (folder, scratch) = (workspace().join("target/packages"), Scratch::new()?);
    fs::create_dir_all(&folder)?;

    let name = format!("caravan-{VERSION}-{target}");
    let archive = folder.join(format!("{name}.tar.gz"));
    stage(&scratch.0.join(&name), &binary, &["LICENSE"])?;
    for shell in ["bash", "fish", "zsh"] {
        let script = output(Command::new(&binary).args(["completions", shell]))?;
        fs::write(scratch.0.join(&name).join(format!("caravan.{shell}")), script + "\n")?;
    }
    run(Command::new("tar").arg("-czf").arg(&archive).arg(&name).current_dir(&scratch.0))?;
    try_archive(&archive, &name)?;

    let package = folder.join(format!("caravan-mcp-{VERSION}-{target}.tgz"));
    fs::copy(pack_for_npm(&scratch.0.join("npm"), &binary, target)?, &package)?;
    try_package(&package, &binary)?;
    println!("{}\n{}", archive.display(), package.display());
    Ok(())
}

/// Builds with the `dist` profile. `flags` go to the last crate alone.
pub fn build(target: Option<&str>, flags: &[&str]) -> Result<PathBuf> {
    output(Command::new("npm").arg("--version")).map_err(|_| "a release has the web app, which Node must build")?;
    let mut build = cargo();
    build.env_remove("CARAVAN_SKIP_WEB");
    build.args(["rustc", "--locked", "--profile", "dist", "--bin", "caravan", "--target-dir", "target"]);
    run(build.args(target.iter().flat_map(|target| ["--target", target])).arg("--").args(flags))?;
    Ok(workspace().join("target").join(target.unwrap_or_default()).join("dist/caravan"))
}

fn stage(folder: &Path, binary: &Path, files: &[&str]) -> Result {
    fs::create_dir(folder)?;
    fs::copy(binary, folder.join("caravan"))?;
    run(Command::new("cp").args(files).arg(folder).current_dir(workspace()))
}

fn pack_for_npm(folder: &Path, binary: &Path, target: &str) -> Result<PathBuf> {
    stage(folder, binary, &["LICENSE", "npm/package.json", "npm/caravan-mcp"])?;
    let os = if target.contains("darwin") { "os[0]=darwin" } else { "os[0]=linux" };
    let cpu = if target.starts_with("aarch64") { "cpu[0]=arm64" } else { "cpu[0]=x64" };
    run(Command::new("npm").args(["pkg", "set", &format!("version={VERSION}"), os, cpu]).current_dir(folder))?;
    Ok(folder.join(output(Command::new("npm").args(["pack", "--silent"]).current_dir(folder))?))
}

fn try_archive(archive: &Path, name: &str) -> Result {
    let home = Scratch::new()?;
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(&home.0))?;
    let caravan = |args: &[&str]| {
        let mut command = Command::new(home.0.join(name).join("caravan"));
        command.args(args).env_clear().env("HOME", &home.0).current_dir(&home.0);
        command
    };
    for app in entries(&workspace().join("apps")).iter().filter(|app| app.is_dir()) {
        let app = app.file_name().unwrap_or_default().to_string_lossy();
        output(&mut caravan(&["run", "--demo", "--project", &app, "What can you do?"]))?;
    }
    let plan = output(&mut caravan(&["run", "--demo", "--json", TRIP]))?;
    if !is_planned(&plan) {
        return Err(format!("the archive's binary did not plan the trip:\n{plan}").into());
    }
    let mut up =
        caravan(&["up", "--demo", "--listen=127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let page = front_page(&mut up);
    up.kill().and_then(|()| up.wait())?;
    if !page?.contains("<script") {
        return Err("the binary has no web app: build it with Node on PATH".into());
    }
    eprintln!("The archive's binary has the built-in apps and the web app, and plans a trip.");
    Ok(())
}

fn front_page(up: &mut Child) -> Result<String> {
    let (mut welcome, mut page) = (String::new(), String::new());
    BufReader::new(up.stdout.as_mut().ok_or("`up` has no output")?).read_line(&mut welcome)?;
    let address = welcome.split(' ').find_map(|word| word.strip_prefix("http://")).ok_or("`up` did not start")?;
    let mut connection = TcpStream::connect(address)?;
    write!(connection, "GET / HTTP/1.0\r\nHost: {address}\r\nAccept: text/html\r\n\r\n")?;
    connection.read_to_string(&mut page)?;
    Ok(page)
}

/// Whether a run's events show tools that all worked, and a good end.
pub fn is_planned(events: &str) -> bool {
    let of_type = |kind| events.lines().filter(move |event| event.contains(&format!(r#""type":"{kind}""#)));
    of_type("tool_result").count() > 0
        && of_type("tool_result").all(|result| result.contains(r#""status":"ok""#))
        && of_type("done").any(|done| done.contains(r#""status":"completed""#))
}

fn try_package(package: &Path, binary: &Path) -> Result {
    let (home, help) = (Scratch::new()?, output(Command::new(binary).args(["mcp", "--help"]))?);
    let names = help.split_once("[possible values: ").and_then(|(_, rest)| rest.split_once(']'));
    for name in names.ok_or("`caravan mcp --help` names no server")?.0.split(',').map(str::trim) {
        let mut npx = Command::new("npx");
        npx.args(["--yes", "--offline", "--package"]).arg(package).args(["caravan-mcp", name]).current_dir(&home.0);
        // A server that cannot start without a setting gets it here.
        npx.env("DOCS_INDEX_PATH", workspace().join("docs")).env("PRODUCT_API_KEY", "sk_test_unused");
        std::fs::write(home.0.join("tickets.json"), "[]")?;
        npx.env("TICKETS_PATH", "tickets.json").env("VILLAS_DATABASE_URL", "sqlite:.");
        let mut server = npx.env("npm_config_cache", &home.0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        server.stdin.as_mut().ok_or("npx has no input")?.write_all(GREETING.as_bytes())?;
        let mut answers = BufReader::new(server.stdout.take().ok_or("npx has no output")?).lines();
        let tools = answers.nth(1).transpose()?.unwrap_or_default();
        // Waiting closes the server's input, which ends it.
        if !server.wait()?.success() || !tools.contains("inputSchema") {
            return Err(format!("`npx caravan-mcp {name}` listed no tools: {tools}").into());
        }
        eprintln!("`npx caravan-mcp {name}` lists its tools.");
    }
    Ok(())
}
