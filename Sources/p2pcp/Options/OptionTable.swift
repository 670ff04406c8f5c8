// Every option. Parsing, the config file, help and completions follow this table, and a test holds the man page to it.

extension Option {
  static let help = Option("help", letter: "h", lasting: .never, "Describe this command")
  static let quiet = Option("quiet", letter: "q", "Show only errors")
  static let verbose = Option("verbose", letter: "v", "Show every entry")
  static let json = Option("json", "Write events as JSON, one a line")
  static let config = Option(
    "config", value: "FILE", completing: .file, lasting: .never, "Take defaults from here (~/.config/p2pcp/config)")
  static let noConfig = Option("no-config", lasting: .never, "Read no config file")
  static let bothWays = Option("both-ways", "Pair both ways, if the other end agrees")
  static let interface = Option("interface", value: "NAME", "Use only this network interface; repeatable")

  static let to = Option("to", value: "PEER", completing: .peer, "A name, host[:port], host:dir, ./dir; repeatable")
  static let peersFrom = Option("peers-from", value: "FILE", completing: .file, "Read such peers, one a line")
  static let noForward = Option("no-forward", "Send every byte to every peer from here")
  static let senderKey = Option("key-file", value: "FILE", completing: .file, "Authenticate with this shared key")
  static let `as` = Option("as", value: "NAME", lasting: .never, "Name for a single source; . sends its contents")
  static let into = Option("into", value: "SUBDIR", "A folder under the one that the receiver chose")
  static let exclude = Option("exclude", value: "PATTERN", "Leave out, as in .gitignore; repeatable")
  static let excludeFrom = Option("exclude-from", value: "FILE", completing: .file, "Read such patterns; repeatable")
  static let include = Option("include", value: "PATTERN", "No later pattern leaves this out, as in rsync")
  static let perms = Option("perms", letter: "p", "Set modes even where they let more people in")
  static let mkpath = Option("mkpath", "Make all missing folders of the destination")
  static let allowEmpty = Option("allow-empty", lasting: .deletes, "Delete also where the source holds no file")
  static let perHost = Option("per-host", "Give each host a folder of its own")
  static let filesFrom = Option(
    "files-from", value: "FILE", completing: .file, lasting: .never, "Copy the paths listed; - is standard input")
  static let null = Option("null", letter: "0", lasting: .never, "The list of --files-from is separated by NULs")
  static let checksum = Option("checksum", letter: "c", "Compare contents even where size and time agree")
  static let checksums = Option(
    "checksums", value: "FILE", completing: .file, lasting: .never, "Write the SHA-256 of each file there")
  static let followLinks = Option("follow-links", letter: "L", "Copy what links point to")
  static let dryRun = Option("dry-run", letter: "n", lasting: .never, "List what would be copied, and change nothing")
  static let limit = Option("limit", value: "RATE", "At most this to each peer: 10M, 1.5MiB/s, 100Mbit")
  static let senderTimeout = Option("timeout", value: "SECONDS", "Give up after this long without contact (60)")
  static let streams = Option("streams", value: "N", "Data connections a link, 1 to 64 (automatic)")
  static let chunkSize = Option("chunk-size", value: "SIZE", "64K to 1M (automatic)")
  static let compress = Option(
    "compress", value: "LEVEL", completing: .oneOf(["auto", "off"]), "auto, off, or a zstd level from -7 to 19 (auto)")
  static let ssh = Option("ssh", value: "COMMAND", "How to reach ssh peers (ssh)")
  static let remoteProgram = Option("remote-p2pcp", value: "PATH", "Where ssh peers have this program")
  static let noInstall = Option("no-install", "Send no helper to an ssh peer that lacks p2pcp")
  static let sudo = Option("sudo", "Run the far end of ssh peers under sudo -n")
  static let noDirect = Option("no-direct", "Keep the data inside ssh, or on the relay")
  static let remotePort = Option("remote-port", value: "N", "Where ssh peers listen for direct connections")
  static let remoteConflict = Option(
    "on-conflict", value: "POLICY", completing: policies, "Here or via ssh: backup, overwrite, rename, skip")

  static let exec = Option("exec", value: "COMMAND", lasting: .never, "Send the output of a shell command; needs --as")
  static let minAge = Option("min-age", value: "SECONDS", lasting: .never, "Leave out files modified more recently")

  static let archive = Option("archive", letter: "a", "Also hard links, attributes, ACLs and owners")
  static let numericIDs = Option("numeric-ids", "With -a: owners by number, not by name")
  static let delete = Option("delete", lasting: .deletes, "Delete what the source folders lack")
  static let maxDelete = Option("max-delete", value: "N", "With more than this to delete, delete nothing")
  static let update = Option("update", letter: "u", "Leave files that are newer at the receiver")
  static let oneFileSystem = Option("one-file-system", letter: "x", "Do not cross into other mounts")
  static let gitignore = Option("gitignore", "Leave out what git ignores")
  static let removeSource = Option(
    "remove-source", lasting: .deletes, "Remove each file once every peer has flushed it")
  static let follow = Option("watch", lasting: .never, "Stay, and send each change")
  static let snapshot = Option("snapshot", "Land in a new dated folder")
  static let keep = Option("keep", value: "RULES", lasting: .deletes, "Then keep: last=3,daily=7,weekly=4,monthly=12")
  static let backupDir = Option(
    "backup-dir", value: "FOLDER", completing: .folder, "Keep what is replaced or deleted there")

  static let source = Option("from", value: "PEER", completing: .peer, "A name, host[:port] or host:dir")
  static let recursive = Option("recursive", letter: "R", "List all that the folders hold, too")
  static let long = Option("long", letter: "l", "Show sizes and times, as on a terminal")

  static let dir = Option("dir", value: "DIR", completing: .folder, "Receive into this folder, made if missing (.)")
  static let defaultDir = Option(
    "default-dir", value: "DIR", completing: .folder, lasting: .never, "That folder, unless the config file names one")
  static let noNotify = Option("no-notify", "Show no arrivals on the desktop")
  static let ownName = Option("name", value: "NAME", "The name to advertise (the host name)")
  static let port = Option("port", value: "N", "The TCP port; 0 picks a free one (7878)")
  static let bind = Option("bind", value: "ADDRESS", "Listen on this address only")
  static let once = Option("once", "End after one transfer, with its exit code")
  static let receiverTimeout = Option("timeout", value: "SECONDS", "Wait this long for a lost sender (60)")
  static let pair = Option("pair", "Offer a code (on a terminal, without a key)")
  static let noPair = Option("no-pair", "Never pair")
  static let receiverKey = Option(
    "key-file", value: "FILE", completing: .file, "Also admit whoever holds this shared key")
  static let from = Option(
    "from", value: "NAME", completing: .peer, "Of the paired peers, admit only these; repeatable")
  static let ask = Option("ask", "Show each offer and wait for yes or no")
  static let conflict = Option(
    "on-conflict", value: "POLICY", completing: policies, "backup (unless --delete), overwrite, rename, skip")
  static let maxSize = Option("max-size", value: "SIZE", "Refuse a transfer that grows past this")
  static let stdout = Option("stdout", lasting: .never, "Write one file or stream to standard output")
  static let noAdvertise = Option("no-advertise", "Stay out of the list of nearby peers")
  static let noSync = Option("no-sync", "Acknowledge without flushing to disk")

  static let relay = Option("relay", value: "HOST[:PORT]", "Also wait at this relay, for peers elsewhere")
  static let relayToken = Option("relay-token-file", value: "FILE", completing: .file, "The token of that relay")
  static let relayPort = Option("port", value: "N", "The TCP port; 0 picks a free one (7880)")
  static let tokenFile = Option("token-file", value: "FILE", completing: .file, "Only its holders may wait here")
  static let roomLimit = Option("limit", value: "RATE", "At most this for each room: 10M, 1.5MiB/s, 100Mbit")

  static let web = Option("web", "Also serve browsers, and show the link")
  static let webPort = Option("web-port", value: "N", "The port for browsers; 0 picks a free one (7879)")
  static let webCertificate = Option(
    "web-cert", value: "FILE", completing: .file, "A certificate that browsers trust, as PEM")
  static let webKey = Option("web-key", value: "FILE", completing: .file, "The key of that certificate")

  static let share = Option("share", value: "PATH", completing: .file, "Also let readers fetch this; repeatable")
  static let with = Option("with", value: "NAME", completing: .peer, "Let this paired peer read; repeatable")
  static let allow = Option(
    "allow", value: "RIGHTS", completing: .oneOf(Right.allCases.map(\.rawValue)),
    "delete, owners, forward or remove; repeatable")
  static let perSender = Option("per-sender", "Give each sender a folder of its own")
  static let chmod = Option("chmod", value: "MODES", "For all files and folders, as in 664,2775")
  static let onReceive = Option("on-receive", value: "COMMAND", "Run this shell command after each transfer")

  static let readOnly = Option("read-only", "The key can only list and fetch")
  static let writeOnly = Option("write-only", "The key can only send")

  static let wait = Option("wait", value: "SECONDS", "Look for this long (1.5)")
  static let watch = Option("watch", "Keep looking, and show each change")
  static let peerName = Option("name", value: "NAME", lasting: .never, "What to call the peer")
  static let partialsDir = Option("dir", value: "DIR", completing: .folder, "The folder that was received into (.)")
  static let discard = Option("discard", lasting: .deletes, "Remove those that are not running")

  static let restore = Option(
    "restore", value: "PATH", completing: .file, lasting: .never, "Put back the newest version; repeatable")
  static let discardBackups = Option("discard", lasting: .deletes, "Remove them")
  static let olderThan = Option("older-than", value: "TIME", "Only those older than this, such as 30d or 2w")
  static let backupsIn = Option(
    "backup-dir", value: "FOLDER", completing: .folder, "Where they are, if not in .p2pcp-backups")

  private static let policies = Completion.oneOf(["backup", "overwrite", "rename", "skip"])
}

/// What `--allow` can give a sender.
enum Right: String, CaseIterable { case delete, owners, forward, remove }
