/// What the help of a command says beside its options.
struct HelpPage {
  let examples: [(line: String, effect: String)]
  /// Shown first. With none, the options are few enough for one list.
  let common: [Option]
  var notes: [String]

  init(_ examples: KeyValuePairs<String, String> = [:], common: [Option] = [], notes: [String] = []) {
    (self.examples, self.common, self.notes) = (examples.map { ($0, $1) }, common, notes)
  }

  static let groups: [(title: String, members: [Option])] = [
    (
      "Choosing files",
      [
        .exclude, .excludeFrom, .include, .gitignore, .filesFrom, .null, .minAge, .update, .checksum, .oneFileSystem,
        .followLinks, .exec,
      ]
    ),
    ("Where files go", [.dir, .defaultDir, .as, .into, .mkpath, .perHost, .perSender, .stdout, .maxSize, .onReceive]),
    ("Permissions and owners", [.archive, .perms, .numericIDs, .chmod]),
    (
      "Replacing and deleting",
      [.conflict, .remoteConflict, .backupDir, .delete, .maxDelete, .allowEmpty, .removeSource]
    ),
    ("Backups", [.snapshot, .keep, .checksums]),
    (
      "Who may connect",
      [.pair, .noPair, .bothWays, .senderKey, .receiverKey, .from, .ask, .allow, .share, .with]
    ),
    ("Browsers", [.web, .webPort, .webCertificate, .webKey]),
    ("Through ssh", [.ssh, .sudo, .remoteProgram, .noInstall, .noDirect, .remotePort]),
    (
      "Network and speed",
      [
        .peersFrom, .noForward, .ownName, .port, .bind, .interface, .noAdvertise, .relay, .relayToken, .senderTimeout,
        .receiverTimeout, .limit, .compress, .streams, .chunkSize, .noSync,
      ]
    ),
  ]

  static let overview = HelpPage([
    "p2pcp recv ~/Inbox": "Receive. The first sender types the code that this shows.",
    "p2pcp send photos --to beta": "Send to the machine beta, where that receiver runs.",
    "p2pcp notes.txt server:docs/": "Copy through ssh, as scp does. The server needs no p2pcp.",
  ])

  static let copy = HelpPage(
    [
      "p2pcp notes.txt server:docs/": "Copy a file to a server. It needs only sshd.",
      "p2pcp 'server:logs/*.log' .": "Fetch files into the current folder.",
      "p2pcp -a --delete photos /mnt/usb/": "Make /mnt/usb/photos an exact copy of photos.",
    ], common: [.archive, .delete, .exclude, .dryRun, .follow, .verbose],
    notes: [
      "A folder always goes inside DEST. Write FOLDER/. to copy only its contents.",
      "Also accepted from scp:   -r -C -i -F -J -o -P -l -4 -6 -B",
      "Also accepted from rsync: -r -l -t -z -S -P -e -H -A -X -o -g -D --bwlimit",
    ])

  private static let peerNote = "PEER is a name, HOST[:PORT], a relay:// URL, or HOST:DIR through ssh."
  private static let reloadNote = "`kill -HUP PID` reloads the config file and the key file."

  static let byCommand = [
    "send": HelpPage(
      [
        "p2pcp send photos notes.txt --to beta": "Send to the receiver on beta. The first time, type its code.",
        "p2pcp send build --to beta --to gamma --key-file team.key": "Send to two machines from a script.",
        "p2pcp send --exec 'pg_dump shop' --as shop.sql --to beta": "Send the output of a command, if it succeeds.",
      ], common: [.to, .as, .into, .exclude, .archive, .delete, .dryRun, .follow, .senderKey],
      notes: [peerNote, "Options for one peer go under [peer NAME] in the config file."]),
    "get": HelpPage(
      [
        "p2pcp get app/today.log --from beta": "Fetch a file from `p2pcp share /var/log/app` on beta.",
        "p2pcp get 'app/*.log' --from beta --dir logs": "Fetch several files into the folder logs.",
        "p2pcp get web1:app.log web2:app.log --per-host": "Fetch through ssh, into the folders web1 and web2.",
      ], common: [.source, .dir, .exclude, .archive, .dryRun, .senderKey], notes: [peerNote]),
    "ls": HelpPage(
      [
        "p2pcp ls --from beta": "List what beta shares.",
        "p2pcp ls -R app --from beta": "List everything in its shared folder app.",
      ], common: [.source, .recursive, .long, .senderKey], notes: [peerNote]),
    "recv": HelpPage(
      [
        "p2pcp recv ~/Inbox": "Receive into ~/Inbox, and show a code for the first sender.",
        "p2pcp recv ~/Inbox --web": "Also receive from phones and browsers.",
        "p2pcp recv /srv/inbox --key-file team.key": "Receive from scripts that have this key.",
      ], common: [.dir, .once, .web, .receiverKey, .conflict, .ownName, .port], notes: [reloadNote]),
    "share": HelpPage(
      [
        "p2pcp share /var/log/app": "Let whoever types the code fetch from this folder.",
        "p2pcp share builds --with alpha": "Let the paired machine alpha fetch, without a code.",
        "p2pcp share slides.pdf --web": "Show a link and a QR code for browsers.",
      ], common: [.with, .once, .web, .receiverKey, .exclude, .port], notes: [reloadNote]),
    "relay": HelpPage([
      "p2pcp relay --token-file relay.token": "Run a relay on port 7880. `p2pcp keygen` makes the token.",
      "p2pcp relay --token-file relay.token --port 443": "Use a port that hotel and office networks allow.",
    ]),
    "status": HelpPage([
      "p2pcp status": "Show the address, the free space, and running and recent transfers.",
      "p2pcp status --json": "The same for a script. The exit code is 5 if nothing runs.",
    ]),
    "verify": HelpPage(
      [
        "p2pcp verify photos /mnt/usb/": "Check the copy that `p2pcp photos /mnt/usb/` has made.",
        "p2pcp verify -a --snapshot work nas:backups/": "Check the latest snapshot, with owners and attributes.",
      ], common: [.archive, .snapshot, .exclude, .checksums],
      notes: ["The exit code is 0 if the copy is the same, and 3 if it differs."]),
    "snapshots": HelpPage(
      [
        "p2pcp snapshots /mnt/usb/backups": "List the snapshots on a disk.",
        "p2pcp snapshots nas:backups": "List those on a server.",
      ], common: [.json], notes: ["To restore the newest: p2pcp -a nas:backups/latest/. restored/"]),
    "serve-ssh": HelpPage(
      [
        "p2pcp serve-ssh /srv/site": "The key can send to and fetch from this folder, and nothing else.",
        "p2pcp serve-ssh /srv/backups --snapshot --keep daily=7": "The key can add snapshots, but cannot change them.",
      ], notes: ["Put it before the key in ~/.ssh/authorized_keys: restrict,command=\"…\""]),
    "peers": HelpPage([
      "p2pcp peers": "List the machines that are nearby or paired.",
      "p2pcp peers --watch": "Keep the list open, and show machines as they come and go.",
    ]),
    "id": HelpPage([
      "p2pcp id": "Print the fingerprint, for `p2pcp trust` on another machine.",
      "sudo p2pcp id": "Print that of the system service.",
    ]),
    "pair": HelpPage([
      "p2pcp pair": "Show a code for one new sender, valid for ten minutes.",
      "p2pcp pair --name scanner": "Also choose what that sender is called here.",
    ]),
    "trust": HelpPage([
      "p2pcp trust alpha": "Let the paired machine alpha both send and receive.",
      "p2pcp trust \"$(ssh alpha p2pcp id)\" --name alpha": "Pair without a code. Do the same at the other end.",
    ]),
    "forget": HelpPage([
      "p2pcp forget beta": "Unpair beta, as after it has been reinstalled.",
      "sudo p2pcp forget scanner": "Stop scanner from sending to the system service.",
    ]),
    "keygen": HelpPage([
      "p2pcp keygen team.key": "Make a key. Copy it to each machine, and use --key-file.",
      "p2pcp keygen relay.token": "Make a token for `p2pcp relay`.",
    ]),
    "partials": HelpPage([
      "p2pcp partials --dir ~/Inbox": "List the unfinished transfers, which can still be resumed.",
      "p2pcp partials --dir ~/Inbox --discard": "Remove them, to free the space.",
    ]),
    "backups": HelpPage([
      "p2pcp backups --dir ~/Inbox": "List the old versions of files that were replaced.",
      "p2pcp backups --dir ~/Inbox --restore notes.txt": "Put back the previous notes.txt.",
      "p2pcp backups --dir ~/Inbox --discard --older-than 30d": "Remove the old ones.",
    ]),
    "completions": HelpPage([
      "source <(p2pcp completions bash)": "Complete commands, options and paired names in this shell.",
      "p2pcp completions fish > ~/.config/fish/completions/p2pcp.fish": "Install them for fish.",
    ]),
    "help": HelpPage([
      "p2pcp help send": "Describe one command.", "p2pcp help copy": "Describe the form without a command, as in scp.",
    ]),
  ]
}
