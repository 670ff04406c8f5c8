// Every option. Parsing, the config file, help and completions follow this table, and a test holds the man page to it.

extension Option {
  static let help = Option("help", letter: "h", lasting: .never, "Show this help")
  static let quiet = Option("quiet", letter: "q", "Show only errors")
  static let verbose = Option("verbose", letter: "v", "List every file")
  static let json = Option("json", "Write events as JSON, one per line")
  static let config = Option(
    "config", value: "FILE", completing: .file, lasting: .never, "Read defaults from this file")
  static let noConfig = Option("no-config", lasting: .never, "Read no config file")
  static let bothWays = Option("both-ways", "Pair so that either machine can send")
  static let interface = Option("interface", value: "NAME", "Use only this network interface; repeatable")

  static let to = Option("to", value: "PEER", completing: .peer, "The machine or folder to send to; repeatable")
  static let peersFrom = Option(
    "peers-from", value: "FILE", completing: .file, "Send to the peers in this file, one per line")
  static let noForward = Option("no-forward", "Do not let receivers pass data to each other")
  static let senderKey = Option("key-file", value: "FILE", completing: .file, "Use this shared key instead of pairing")
  static let `as` = Option("as", value: "NAME", lasting: .never, "Rename the one source; . copies its contents")
  static let into = Option("into", value: "SUBDIR", "Put the files in this subfolder")
  static let exclude = Option("exclude", value: "PATTERN", "Skip matching files, as in .gitignore; repeatable")
  static let excludeFrom = Option(
    "exclude-from", value: "FILE", completing: .file, "Read --exclude patterns from this file")
  static let include = Option("include", value: "PATTERN", "Keep matching files despite a later --exclude")
  static let perms = Option("perms", letter: "p", "Copy permissions even if that widens them")
  static let mkpath = Option("mkpath", "Create all missing folders of the destination")
  static let allowEmpty = Option("allow-empty", lasting: .deletes, "Let --delete work with an empty source")
  static let perHost = Option("per-host", "Give each host its own subfolder")
  static let filesFrom = Option(
    "files-from", value: "FILE", completing: .file, lasting: .never, "Copy the paths listed in this file; - is stdin")
  static let null = Option("null", letter: "0", lasting: .never, "The --files-from list is separated by NULs")
  static let checksum = Option("checksum", letter: "c", "Compare contents even if size and time match")
  static let checksums = Option(
    "checksums", value: "FILE", completing: .file, lasting: .never, "Write a list for sha256sum -c")
  static let followLinks = Option("follow-links", letter: "L", "Copy what links point to")
  static let dryRun = Option("dry-run", letter: "n", lasting: .never, "List what would be copied, and change nothing")
  static let limit = Option("limit", value: "RATE", "Limit the rate to each peer: 10M, 100Mbit")
  static let senderTimeout = Option("timeout", value: "SECONDS", "Give up after this long without contact (60)")
  static let streams = Option("streams", value: "N", "Connections per link, 1 to 64 (automatic)")
  static let chunkSize = Option("chunk-size", value: "SIZE", "Size of each chunk, 64K to 1M (automatic)")
  static let compress = Option(
    "compress", value: "LEVEL", completing: .oneOf(["auto", "off"]), "auto, off, or a zstd level from -7 to 19 (auto)")
  static let ssh = Option("ssh", value: "COMMAND", "The ssh command to run (ssh)")
  static let remoteProgram = Option("remote-p2pcp", value: "PATH", "The path of p2pcp on the server")
  static let noInstall = Option("no-install", "Do not upload p2pcp to a server that lacks it")
  static let sudo = Option("sudo", "Run p2pcp on the server with sudo -n")
  static let noDirect = Option("no-direct", "Send all data through ssh, or through the relay")
  static let remotePort = Option("remote-port", value: "N", "The port on the server for direct connections")
  static let remoteConflict = Option(
    "on-conflict", value: "POLICY", completing: policies, "With ssh or a disk: backup, overwrite, rename, skip")

  static let exec = Option("exec", value: "COMMAND", lasting: .never, "Send the output of a shell command; needs --as")
  static let minAge = Option(
    "min-age", value: "SECONDS", lasting: .never, "Skip files modified more recently than this")

  static let archive = Option("archive", letter: "a", "Also copy owners, ACLs, xattrs and hard links")
  static let numericIDs = Option("numeric-ids", "With -a, match owners by number, not by name")
  static let delete = Option("delete", lasting: .deletes, "Delete files that are not in the source")
  static let maxDelete = Option("max-delete", value: "N", "Delete nothing if more than N would be deleted")
  static let update = Option("update", letter: "u", "Skip files that are newer at the destination")
  static let oneFileSystem = Option("one-file-system", letter: "x", "Do not cross into other file systems")
  static let gitignore = Option("gitignore", "Skip files that git ignores")
  static let removeSource = Option(
    "remove-source", lasting: .deletes, "Move: remove each file once its copy is on disk")
  static let follow = Option("watch", lasting: .never, "Keep running, and copy each change")
  static let snapshot = Option("snapshot", "Copy into a new folder named for the date")
  static let keep = Option("keep", value: "RULES", lasting: .deletes, "Snapshots to keep: last=3,daily=7,monthly=12")
  static let backupDir = Option(
    "backup-dir", value: "FOLDER", completing: .folder, "Move replaced and deleted files to this folder")

  static let source = Option("from", value: "PEER", completing: .peer, "The machine that has the files")
  static let recursive = Option("recursive", letter: "R", "List subfolders too")
  static let long = Option("long", letter: "l", "Show sizes and times, also in a pipe")

  static let dir = Option("dir", value: "DIR", completing: .folder, "Receive into this folder (the current one)")
  static let defaultDir = Option(
    "default-dir", value: "DIR", completing: .folder, lasting: .never, "Like --dir, but the config file overrides it")
  static let noNotify = Option("no-notify", "Show no desktop notifications")
  static let ownName = Option("name", value: "NAME", "The name that others use (the host name)")
  static let port = Option("port", value: "N", "The TCP port; 0 picks a free one (7878)")
  static let bind = Option("bind", value: "ADDRESS", "Listen on this address only")
  static let once = Option("once", "Exit after one transfer, with its exit code")
  static let receiverTimeout = Option("timeout", value: "SECONDS", "Wait this long for a lost sender (60)")
  static let pair = Option("pair", "Show a pairing code (default on a terminal)")
  static let noPair = Option("no-pair", "Never offer a pairing code")
  static let receiverKey = Option(
    "key-file", value: "FILE", completing: .file, "Also accept anyone who has this shared key")
  static let from = Option(
    "from", value: "NAME", completing: .peer, "Accept only these paired peers; repeatable")
  static let ask = Option("ask", "Ask before accepting each transfer")
  static let conflict = Option(
    "on-conflict", value: "POLICY", completing: policies, "backup (default), overwrite, rename or skip")
  static let maxSize = Option("max-size", value: "SIZE", "Refuse a transfer that is larger than this")
  static let stdout = Option("stdout", lasting: .never, "Write one file or stream to standard output")
  static let noAdvertise = Option("no-advertise", "Do not announce the name on the network")
  static let noSync = Option("no-sync", "Do not flush files to disk: faster, less safe")

  static let relay = Option("relay", value: "HOST[:PORT]", "Also be reachable through this relay")
  static let relayToken = Option(
    "relay-token-file", value: "FILE", completing: .file, "A copy of the token file of that relay")
  static let relayPort = Option("port", value: "N", "The TCP port; 0 picks a free one (7880)")
  static let tokenFile = Option("token-file", value: "FILE", completing: .file, "The token that receivers must have")
  static let roomLimit = Option("limit", value: "RATE", "Limit the rate to each receiver: 10M, 100Mbit")

  static let web = Option("web", "Also serve browsers, and show the link")
  static let webPort = Option("web-port", value: "N", "The port for browsers; 0 picks a free one (7879)")
  static let webCertificate = Option(
    "web-cert", value: "FILE", completing: .file, "A certificate that browsers trust, as PEM")
  static let webKey = Option("web-key", value: "FILE", completing: .file, "The private key of that certificate")

  static let share = Option("share", value: "PATH", completing: .file, "Also share this file or folder; repeatable")
  static let with = Option("with", value: "NAME", completing: .peer, "Let this paired peer fetch; repeatable")
  static let allow = Option(
    "allow", value: "RIGHTS", completing: .oneOf(Right.allCases.map(\.rawValue)),
    "Let peers use: delete, owners, forward, remove")
  static let perSender = Option("per-sender", "Give each sender its own subfolder")
  static let chmod = Option("chmod", value: "MODES", "Set the modes of files and folders: 664,2775")
  static let onReceive = Option("on-receive", value: "COMMAND", "Run this shell command after each transfer")

  static let readOnly = Option("read-only", "The key can only list and fetch")
  static let writeOnly = Option("write-only", "The key can only send")

  static let wait = Option("wait", value: "SECONDS", "Look for this long (1.5)")
  static let watch = Option("watch", "Keep looking, and show each change")
  static let peerName = Option("name", value: "NAME", lasting: .never, "What to call the peer")
  static let partialsDir = Option("dir", value: "DIR", completing: .folder, "The folder that was received into (.)")
  static let discard = Option("discard", lasting: .deletes, "Remove those that are not running")

  static let restore = Option(
    "restore", value: "PATH", completing: .file, lasting: .never, "Put back the newest backup; repeatable")
  static let discardBackups = Option("discard", lasting: .deletes, "Remove the backups")
  static let olderThan = Option("older-than", value: "TIME", "Only those older than this, such as 30d or 2w")
  static let backupsIn = Option(
    "backup-dir", value: "FOLDER", completing: .folder, "The --backup-dir that the receiver was given")

  private static let policies = Completion.oneOf(["backup", "overwrite", "rename", "skip"])
}

/// What `--allow` can give a sender.
enum Right: String, CaseIterable { case delete, owners, forward, remove }
