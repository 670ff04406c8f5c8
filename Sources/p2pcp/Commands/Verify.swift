import P2PSystem

/// `p2pcp verify`: the line of a copy, in either direction and either spelling.
enum Verify {
  private static let unused = "Ignored, so that a copy command can be reused"
  static let help = [
    "snapshot": "Compare with the latest snapshot", "perms": "Expect exactly the modes of the source",
    "archive": "Also compare owners, ACLs, xattrs and hard links", "follow-links": "Compare what links point to",
    "files-from": "Compare the paths listed in this file; - is stdin", "as": "The name that the copy was given",
    "dir": "The folder that was fetched into (.)", "delete": unused, "keep": unused, "checksum": unused,
  ]

  static func run(_ typed: Arguments, _ console: Console) async throws -> ExitCode {
    var arguments = typed
    (arguments.verifies, arguments.isSCP) = (true, ![Option.to, .source, .dir].contains(where: typed.has))
    guard !arguments.isSCP || arguments.operands.count > (arguments.has(.filesFrom) ? 0 : 1) else {
      throw Failure.usage("an argument is missing", hint: "usage: p2pcp verify SOURCE... DEST [OPTION...]")
    }
    let isRemote = arguments.operands.dropLast(arguments.isSCP ? 1 : 0).contains { $0.isRemotePath && !$0.exists }
    let fetches = !arguments.has(.to) && (isRemote || !arguments.isSCP)
    arguments.section = fetches ? "get" : "send"
    arguments = arguments.configured()
    return try await fetches ? Get.run(arguments, console) : Send.run(arguments, console)
  }
}
