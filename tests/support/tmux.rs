//! Runs a command on the screen of a tmux server of its own, as a job of a shell.

use std::fs;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::environment::{poll, wait_until};
use super::stdout_of;

/// Notes the terminal's modes whenever the job has ended or stopped. A line lets a stopped one go on.
const SHELL: &str = r#"
    notes=$1; shift; set -m; trap : INT; ulimit -c 0
    stty -g > "$notes/before"
    sh -c 'echo $$ > "$0/pid"; exec "$@"' "$notes" "$@"
    while code=$?; stty -g > "$notes/after"; echo $code > "$notes/code"; echo "[status $code]"; read _; do
        fg > /dev/null
    done"#;

pub(crate) struct Tmux {
    server: Child,
    folder: TempDir,
}

impl Tmux {
    /// Tests that call this `require!("tmux")`.
    pub(crate) fn start(command: Command, (width, height): (u16, u16)) -> Self {
        let folder = TempDir::new().expect("there is a temporary folder");
        let socket = folder.path().join("socket");
        let mut server = Command::new("tmux");
        server.args(["-u", "-f", "/dev/null", "-D", "-S"]).arg(&socket);
        server.env("LC_ALL", "C.UTF-8").env_remove("NO_COLOR").stdin(Stdio::null());
        let tmux = Self { server: server.spawn().expect("tmux is installed"), folder };
        wait_until("tmux listens", || std::os::unix::net::UnixStream::connect(&socket).is_ok());

        let (width, height) = (width.to_string(), height.to_string());
        let mut new = tmux.client(&["set", "-g", "status", "off", ";", "new-session", "-d"]);
        new.args(["-x", &width, "-y", &height]);
        command.get_current_dir().map(|folder| new.arg("-c").arg(folder));
        new.args(["sh", "-c", SHELL, "sh"]).arg(tmux.folder.path()).arg("env");
        for (name, _) in command.get_envs().filter(|(_, value)| value.is_none()) {
            new.arg("-u").arg(name);
        }
        for (name, value) in command.get_envs() {
            new.args(value.map(|value| [name, value].join("=".as_ref())));
        }
        stdout_of(new.arg(command.get_program()).args(command.get_args()));
        tmux
    }

    /// Presses keys, which go by tmux's names: `Down Enter C-c a`.
    pub(crate) fn keys(&self, names: &str) -> &Self {
        // A program takes an escape and whatever comes with it for one key. This is CSI u's escape.
        let name = |name| if name == "Escape" { "\x1b[27u" } else { name };
        stdout_of(self.client(&["send-keys", "--"]).args(names.split_whitespace().map(name)));
        self
    }

    pub(crate) fn type_text(&self, text: &str) -> &Self {
        stdout_of(&mut self.client(&["send-keys", "-l", "--", text]));
        self
    }

    pub(crate) fn resize(&self, width: u16, height: u16) -> &Self {
        let (width, height) = (width.to_string(), height.to_string());
        stdout_of(&mut self.client(&["resize-window", "-x", &width, "-y", &height]));
        self
    }

    pub(crate) fn screen(&self) -> String {
        stdout_of(&mut self.client(&["capture-pane", "-p"]))
    }

    /// The same with the escapes for its colours and attributes.
    pub(crate) fn coloured(&self) -> String {
        stdout_of(&mut self.client(&["capture-pane", "-p", "-e"]))
    }

    /// Returns the screen once it has `text`.
    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) -> String {
        self.wait_until(|screen| screen.contains(text))
    }

    /// Returns the screen once `holds` of it.
    #[track_caller]
    pub(crate) fn wait_until(&self, mut holds: impl FnMut(&str) -> bool) -> String {
        let (mut screen, mut has_held) = (String::new(), false);
        poll(|| {
            let has_ended = self.code().is_some_and(|code| code != 128 + Signal::SIGTSTP as i32);
            screen = self.screen();
            has_held = holds(&screen);
            has_held || has_ended && screen.contains("[status")
        });
        assert!(has_held, "the screen stays as it is:\n{screen}");
        screen
    }

    pub(crate) fn pid(&self) -> i32 {
        wait_until("the command starts", || self.note("pid").is_some());
        self.note("pid").and_then(|pid| pid.trim().parse().ok()).expect("it is a number")
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).expect("the command is running");
    }

    /// Waits until the command ends or stops, and asserts that the terminal is as it was. After a
    /// signal, it is 128 more than the signal's number.
    #[track_caller]
    pub(crate) fn exit_code(&self) -> i32 {
        // The screen may still have the status of an earlier stop.
        super::wait_until("it has stopped or ended", || self.code().is_some());
        self.wait_for("[status");
        let modes =
            stdout_of(&mut self.client(&["display", "-p", "#{alternate_on} #{cursor_flag}"]));
        assert_eq!(modes.trim(), "0 1", "the screen or the cursor is not restored");
        assert_eq!(
            self.note("after"),
            self.note("before"),
            "the terminal's modes are not restored"
        );
        self.code().expect("it is noted before it is shown")
    }

    /// Lets a command that has stopped go on.
    pub(crate) fn resume(&self) -> &Self {
        fs::remove_file(self.folder.path().join("code")).expect("it has stopped");
        self.keys("Enter")
    }

    fn code(&self) -> Option<i32> {
        self.note("code")?.trim().parse().ok()
    }

    /// One that is whole.
    fn note(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(name)).ok().filter(|text| text.ends_with('\n'))
    }

    fn client(&self, args: &[&str]) -> Command {
        let mut client = Command::new("tmux");
        client.args(["-u", "-N", "-S"]).arg(self.folder.path().join("socket")).args(args);
        client
    }
}

impl Drop for Tmux {
    /// Its terminal hangs up, which ends what runs there.
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
