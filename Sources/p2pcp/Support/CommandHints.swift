import P2PSystem
import P2PWire

extension Hint {
  /// One of the library's hints, with the option or subcommand that carries it out.
  static func forCommand(_ hint: String) -> String {
    if hint.contains(thenRetry) { return hint.replacing(thenRetry, with: ", then run the same command again") }
    guard hint.hasPrefix(forgetKey) else { return commandWords[hint] ?? hint }
    return "If you expect this, run `p2pcp forget \(hint.dropFirst(forgetKey.count))` and pair again."
  }

  private static let commandWords = [
    addToAllowed: "Add it to --from at the receiver.",
    addToReaders: "Add its name to --with there.",
    allowDeleting: "Start the receiver, recv or serve-ssh, with --allow delete.",
    allowEmptySnapshot: "Is its disk mounted? If it is meant to be empty, give --snapshot --allow-empty.",
    allowRemoving: "Start share or serve-ssh there with --allow remove.",
    askForCode: "Run this on a terminal, or put the code that the receiver shows in P2PCP_CODE.",
    checkAddress: "Check --bind and --port.",
    checkFolder: "Check --dir.",
    checkListener: "Is `p2pcp recv` or `share` running there, and is its port open in the firewall?",
    checkRelay:
      "Is the relay running, and `p2pcp recv` or `share` with that --relay? If you need a proxy, set HTTPS_PROXY.",
    checkToken: "--relay-token-file must be a copy of the relay's --token-file.",
    chooseFolder: "Choose another --dir.",
    codeUsed: "Run `p2pcp pair` at the receiver for a new one.",
    codeWithdrawn: "Run `p2pcp pair` there for a new code.",
    forgetName: "To replace that key, first remove the name with `p2pcp forget`.",
    forgetSome: "Make room with `p2pcp forget NAME`.",
    giveName: "Give it one with --as.",
    giveOwnName: "Give this one a name of its own, with --name.",
    letSend: "Run `p2pcp recv` there, and `p2pcp trust NAME` if this machine may so far only fetch.",
    listBackups: "Give the path as `p2pcp backups` lists it.",
    listShares: "`p2pcp ls --from PEER` lists what is there.",
    makePath: "Check the path, and that its disk is mounted. --mkpath makes all that is missing.",
    makeKey: "Make a key with `p2pcp keygen FILE`, and copy that file to the other machines.",
    matchKeys: "Give both ends the same --key-file, or neither.",
    noCode: "Run `p2pcp pair` there for a new one.",
    noFolderInPeer: "The receiver chooses the folder. To go through ssh instead, write ssh://[user@]host/dir.",
    pairAtReceiver: "Run `p2pcp pair` at the receiver, or give both ends the same --key-file.",
    pairThere: "Run `p2pcp pair` there, or give both ends the same --key-file.",
    raiseSizeLimit: "Send less, or raise --max-size at the receiver.",
    renameOne: "Send one of them by itself, with --as or --into.",
    resume: "Run the same command again to resume.",
    shareSomething: "Run `p2pcp share PATH` there, or add --share PATH to `p2pcp recv`.",
    skipFlushing: "Its file system cannot flush files. To go without flushing, use recv --no-sync.",
    startOver: "Run the command again from the start.",
    validName: "A name has 1 to \(Name.longest) bytes and no slash. To choose a folder, use --into.",
    wholeURL: "Give the whole URL that the other machine shows, and nothing behind it. To choose a folder, use --into.",
  ]
}
