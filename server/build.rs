//! Compiles the dashboard to WebAssembly and writes the compressed assets that the binary embeds,
//! and the translations.

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    merge_translations()?;
    #[cfg(feature = "dashboard")]
    dashboard::build()?;
    Ok(())
}

/// Writes the Chinese templates of all messages as one JSON object, for the reports. Each line of a
/// locale file is a quoted id, a colon and a quoted template.
fn merge_translations() -> anyhow::Result<()> {
    const DIRECTORY: &str = "../frontend/locales/messages";
    println!("cargo::rerun-if-changed={DIRECTORY}");
    let mut entries = Vec::new();
    for file in std::fs::read_dir(DIRECTORY)? {
        let text = std::fs::read_to_string(file?.path())?;
        entries.extend(text.lines().filter(|line| line.starts_with('"')).map(str::to_owned));
    }
    entries.sort();
    let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join("messages.zh-CN.json");
    Ok(std::fs::write(path, format!("{{{}}}", entries.join(",")))?)
}

#[cfg(feature = "dashboard")]
mod dashboard {
    use anyhow::{Context, Result, ensure};
    use std::path::{Path, PathBuf};
    use std::{env, fs, io::Write, process::Command};

    const TARGET: &str = "wasm32-unknown-unknown";
    const WATCHED_PATHS: [&str; 6] = [
        "frontend",
        "crates/dump-api/src",
        "crates/dump-chart/src",
        "crates/dump-core/src",
        "Cargo.toml",
        "Cargo.lock",
    ];

    pub fn build() -> Result<()> {
        let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
        for path in WATCHED_PATHS {
            println!("cargo::rerun-if-changed={}", workspace.join(path).display());
        }
        let output_directory = PathBuf::from(env::var("OUT_DIR")?);
        let is_release = env::var("PROFILE")? == "release";
        let wasm = compile_wasm(&workspace, &output_directory, is_release)?;

        let assets = output_directory.join("assets");
        if assets.exists() {
            fs::remove_dir_all(&assets)?;
        }
        let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
        bindgen.input_path(wasm).web(true)?.typescript(false).omit_default_module_path(false);
        bindgen.remove_name_section(is_release).generate(&assets)?;
        copy_static_files(&workspace.join("frontend"), &assets)?;
        for entry in fs::read_dir(&assets)?.collect::<Result<Vec<_>, _>>()? {
            if is_release && entry.file_type()?.is_file() {
                compress_file(&entry.path())?;
            }
        }
        Ok(())
    }

    fn compile_wasm(
        workspace: &Path,
        output_directory: &Path,
        is_release: bool,
    ) -> Result<PathBuf> {
        let libraries = Command::new(env::var("RUSTC")?)
            .args(["--print", "target-libdir", "--target", TARGET])
            .output()?;
        ensure!(
            Path::new(String::from_utf8(libraries.stdout)?.trim()).exists(),
            "the dashboard needs the WebAssembly target: run `rustup target add {TARGET}`"
        );
        // Sharing the outer target directory would deadlock on its lock. A directory beside the
        // profiles, unlike OUT_DIR, is the same for a build and for clippy.
        let build = output_directory.ancestors().find(|path| path.ends_with("build"));
        let target_dir =
            build.and_then(|build| build.ancestors().nth(2)).unwrap_or(output_directory);
        // With --target, the profiles are in a subdirectory. All targets share the dashboard.
        let target_dir = if target_dir.ends_with(env::var("TARGET")?) {
            target_dir.with_file_name("frontend")
        } else {
            target_dir.join("frontend")
        };
        let (profile, profile_directory) =
            if is_release { ("wasm", "wasm") } else { ("dev", "debug") };
        let mut command = Command::new(env::var("CARGO")?);
        // maturin's --zig sets these if the target is the host. They would change the hashes of all
        // artifacts, so that the wheel could not share the dashboard with other builds.
        if env::var_os("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST").is_some() {
            let host = env::var("HOST")?.to_uppercase().replace('-', "_");
            command
                .env_remove(format!("CARGO_TARGET_{host}_LINKER"))
                .env_remove("CARGO_TARGET_APPLIES_TO_HOST")
                .env_remove("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST")
                .env_remove("__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS");
        }
        let status = command
            .current_dir(workspace)
            .args(["build", "--locked", "--package", "frontend", "--target", TARGET])
            .args(["--profile", profile, "--target-dir"])
            .arg(&target_dir)
            // The host's flags and clippy's wrapper must not reach the wasm build.
            .env("CARGO_ENCODED_RUSTFLAGS", "")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env_remove("CLIPPY_ARGS")
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            .status()
            .context("cannot start cargo")?;
        ensure!(status.success(), "the build of the package frontend failed: {status}");
        Ok(target_dir.join(TARGET).join(profile_directory).join("frontend.wasm"))
    }

    /// Copies `static` unchanged, and concatenates the stylesheets in `style`, sorted by name.
    fn copy_static_files(frontend: &Path, assets: &Path) -> Result<()> {
        let list_files = |directory: &str| -> Result<Vec<PathBuf>> {
            let entries = fs::read_dir(frontend.join(directory))?;
            let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            paths.sort();
            Ok(paths)
        };
        for path in list_files("static")? {
            fs::copy(&path, assets.join(path.file_name().context("expected a file name")?))?;
        }
        let sheets = list_files("style")?.into_iter().map(fs::read_to_string);
        Ok(fs::write(assets.join("style.css"), sheets.collect::<Result<String, _>>()?)?)
    }

    /// Browsers accept brotli only over TLS and on loopback, so both encodings are kept.
    fn compress_file(path: &Path) -> Result<()> {
        let bytes = fs::read(path)?;
        let create = |extension: &str| fs::File::create(path.with_added_extension(extension));
        let mut gzip = flate2::write::GzEncoder::new(create("gz")?, flate2::Compression::best());
        gzip.write_all(&bytes)?;
        gzip.finish()?;
        brotli::BrotliCompress(&mut bytes.as_slice(), &mut create("br")?, &Default::default())?;
        Ok(())
    }
}
