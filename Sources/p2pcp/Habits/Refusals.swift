import P2PSystem

extension Command {
  /// For the options of scp and rsync that p2pcp spells another way, or needs none for.
  private static let advice: [(spellings: String, hint: String)] = [
    ("--filter -f -F --include-from", "Use --include, --exclude and --exclude-from, or --gitignore."),
    ("--cvs-exclude", "Use --gitignore or --exclude."),
    ("--ignore-existing", "Use --on-conflict skip."),
    ("--backup -b --suffix", "Use --on-conflict backup, which is the default without --delete."),
    ("--del --delete-before --delete-during --delete-delay", "Use --delete, which deletes last."),
    ("--force", "With --delete, a file takes the place of a folder anyway."),
    ("--copy-links", "Use -L."), ("--ignore-times -I", "Use -c."), ("--from0", "Use -0."),
    ("--devices --specials", "Use -D."), ("--itemize-changes", "Use -v, or --json -v."),
    ("--list-only", "Use `p2pcp ls`."), ("--relative -R", "Use --files-from, or --into."),
    ("--rsync-path", "Use --sudo, or --remote-p2pcp PATH."), ("--contimeout", "Use --timeout."),
    ("--ipv4 --ipv6", "Use -4 or -6."), ("--port", "Use -P PORT for ssh."),
    ("--compress-level --zl --compress-choice --zc", "Use --compress LEVEL; it is always zstd."),
    ("--min-size --max-size", "Pipe `find -size … -print0` into --files-from - -0."),
    ("--append --append-verify --partial-dir", "What is unfinished is always kept, and resumed."),
    ("--link-dest", "Use --snapshot."), ("--watch", "It follows only the files that this machine sends."),
    ("--fsync", "Every file is flushed anyway."), ("--info", "Of its values, only progress2 is."),
    ("-3", "Use --no-direct."), ("-O -T -s", "Leave it out."),
  ]

  /// The other long options of rsync 3.2. Some lie near one of p2pcp's that does the opposite.
  private static let unsupported = """
    address atimes block-size blocking-io cc checksum-choice checksum-seed chmod chown compare-dest copy-as copy-dest \
    copy-devices copy-dirlinks copy-unsafe-links crtimes daemon debug delay-updates delete-excluded \
    delete-missing-args dirs early-input executability existing fake-super fuzzy groupmap iconv ignore-errors \
    ignore-missing-args ignore-non-existing inplace keep-dirlinks log-file log-file-format max-alloc \
    modify-window munge-links old-args old-dirs omit-dir-times omit-link-times only-write-batch open-noatime \
    out-format outbuf password-file preallocate protect-args protocol prune-empty-dirs read-batch remote-option \
    safe-links secluded-args size-only skip-compress sockopts stderr stop-after stop-at super temp-dir trust-sender \
    usermap whole-file write-batch write-devices 8-bit-output
    """

  /// For an option that is neither p2pcp's nor taken from another tool. `word` is set if it is a letter.
  func refusal(of spelling: String, in word: BytePath?, isImplied: Bool) -> Failure {
    let known = Self.advice.first { $0.spellings.split(separator: " ").contains(spelling[...]) }
    let isTheirs =
      word != nil || spelling.hasPrefix("--no-")
      || Self.unsupported.split(separator: " ").contains(spelling.dropFirst(2))
    guard options.contains(.archive), known != nil || isTheirs else {
      return unknownOption(word?.description ?? spelling, isImplied: isImplied)
    }
    let place = word.flatMap { $0.length > 2 ? ", in \($0)," : nil } ?? ""
    return .usage(
      "\(spelling)\(place) is not supported", hint: known?.hint ?? helpHint(isImplied: isImplied))
  }
}
