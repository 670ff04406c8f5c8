import P2PSystem

/// What `sh` runs at an ssh peer. It starts that machine's own p2pcp, or the helper, which it asks for if need be.
///
/// Where there is a p2pcp to start, the script reads nothing and says nothing, and so costs no round trip. Otherwise it
/// drops the first line of its input, which was meant for p2pcp, and the two ends take turns:
///
///     wanted SYSTEM   ►  send, or no
///     ready UNPACKER  ►  SIZE UNPACKER, then the bytes
///     starting        ►  that first line again
///
/// Any other word of the script's is the cause of a failure, and its last.
enum StartScript {
  static let marker = "p2pcp-helper "

  /// `probe` is a command that an installed p2pcp must have. `start` is the command line, with p2pcp's path left out
  /// before its last word.
  static func words(for helper: Helper?, probe: String, start: [BytePath]) -> [BytePath] {
    let values = [helper?.digest ?? "none", helper?.system ?? "none", probe, Machine.randomBytes(8).hex]
    // csh takes no line break inside quotes.
    let line = text.split(separator: "\n").map(\.trimmed).joined(separator: " ")
    return (["sh", "-c", line, "sh"] + values).map { BytePath($0) } + start.suffix(1) + start.dropLast()
  }

  /// The helper is hashed when it arrives, and again whenever its inode, its size or one of its times has changed.
  private static let text = #"""
    digest=$1 system=$2 probe=$3 token=$4 task=$5; shift 5; cd;
    own=$(command -v p2pcp);
    if [ -n "$own" ] && "$own" help "$probe" >/dev/null 2>&1 </dev/null; then exec "$@" "$own" "$task"; fi;
    folder=$HOME/.cache/p2pcp; file=$folder/p2pcp-$digest; new=$folder/new-$token; found=$(uname -sm);
    say() { printf "\np2pcp-helper %s\n" "$*"; };
    stop() { say "$1"; exit 1; };
    private() { [ -O "$folder" ] && case $(stat -L -c %a "$folder") in *700) ;; *) false;; esac; };
    whole() { [ "$(sha256sum <"$1")" = "$digest  -" ]; };
    usable() {
      [ "$found" = "$system" ] && private && [ -O "$file" ] && [ -x "$file" ] || return;
      now=$(stat -c "%i %s %y %z" "$file") && read -r checked <"$file.checked" && [ "$now" = "$checked" ] && return;
      whole "$file" && { echo "$now" >"$file.checked" || true; };
    };
    if usable 2>/dev/null; then exec "$@" "$file" "$task"; fi;
    read -r answer; say wanted "$found"; read -r answer;
    trap "rm -f \"\$new\"" EXIT; trap "exit 1" HUP INT PIPE TERM;
    if [ "$answer" != send ]; then cause=absent;
    elif ! command -v sha256sum >/dev/null; then cause=unchecked;
    elif ! (umask 077; mkdir -p "$folder" && chmod 700 "$folder" && private && echo "#!/bin/sh" >"$new" &&
      chmod 700 "$new"); then cause=unwritten;
    elif ! "$new"; then cause=noexec; rm -f "$new";
    else
      find "$folder" -type f \( -mtime +30 -o -name "new-*" -mtime +0 \) -exec rm -f {} + 2>/dev/null;
      if command -v gzip >/dev/null; then say ready gzip; else say ready cat; fi;
      read -r size unpacker;
      head -c "$size" | if [ "$unpacker" = gzip ]; then gzip -d; else cat; fi | cat >"$new" || stop unwritten;
      whole "$new" || stop damaged;
      mv -f "$new" "$file" && usable 2>/dev/null || stop unwritten;
      own=$file;
    fi;
    [ -n "$own" ] || stop "$cause";
    say starting; exec "$@" "$own" "$task"
    """#
}
