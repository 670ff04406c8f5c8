import P2PStorage
import P2PSystem
import PeerTransfer

/// What `send` was asked to send, checked as far as it can be without a peer.
struct SendSources {
  private(set) var resources: [Resource] = []
  var options: SendOptions
  /// Names the transfer beside its bar.
  private(set) var title = ""
  /// Names a source that cannot be read again: not for a second peer, and not to resume. All are known after `load`.
  private(set) var readOnce: String?
  /// Set for a single source that keeps its own name.
  private(set) var onlyName: BytePath?
  private var operands: [BytePath]

  var firstStream: String? {
    readOnce ?? (operands.contains { $0.hasScheme("http") || $0.hasScheme("https") } ? "a URL" : nil)
  }

  /// Set if that source is no folder.
  var onlyFile: Resource? {
    let kind = operands.first?.fileKind(following: options.followsLinks)
    return onlyName == nil || operands[0] != "-" && kind == .folder ? nil : resources[0]
  }

  /// Checks only the command line, and so never waits.
  init(_ arguments: Arguments) throws(Failure) {
    let (operands, lists) = (arguments.operands, arguments.all(.filesFrom))
    (self.operands, options) = (operands, try SendOptions(arguments))
    readOnce = operands.contains("-") ? "standard input" : arguments.has(.exec) ? "the output of --exec" : nil
    if let command = arguments[.exec] {
      guard let name = arguments[.as], operands.isEmpty, lists.isEmpty else {
        throw .usage(
          "--exec needs a name, and no other source", hint: "Usage: p2pcp send --exec COMMAND --as NAME --to PEER")
      }
      (resources, title) = ([.command(command, as: name)], name.description)
      return
    }
    guard !operands.isEmpty || !lists.isEmpty else {
      let usage = "Usage: p2pcp send SOURCE... --to PEER [OPTION...]"
      throw .usage(
        "there is nothing to send",
        hint: Terminal.inputIsRedirected ? "To send standard input, name it: p2pcp send - --as NAME --to PEER" : usage)
    }
    guard !arguments.has(.as) || (operands.count == 1 && lists.isEmpty) else {
      throw .usage("--as names a single source", hint: "--into puts several in one folder.")
    }

    try AmbiguousLines(arguments).checkPatternsAreQuoted()
    for operand in operands {
      try AmbiguousLines(arguments).check(source: operand, isRemote: false)
      let name = arguments[.as] ?? (arguments.isSCP && operand.meansContents ? "." : nil)
      let ownName = try add(operand, as: name)
      if title.isEmpty { title = (name == "." ? nil : name)?.description ?? ownName.description }
      if operands.count == 1, lists.isEmpty, name == nil, !arguments.has(.into), !arguments.has(.snapshot) {
        onlyName = ownName
      }
    }
    if operands.isEmpty { title = "files" }
    if operands.count > 1 { title += " +\(operands.count - 1)" }
  }

  /// Must come before any list is read.
  static func checkInputIsReadOnce(_ arguments: Arguments) throws(Failure) {
    let input: [BytePath] = ["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]
    let read = arguments.operands + [Option.filesFrom, .excludeFrom, .peersFrom].flatMap(arguments.all)
    guard read.count(where: input.contains) <= 1 else { throw .usage("standard input (-) can be read only once") }
  }

  /// Reads the lists, and makes sure that every source is there.
  mutating func load(_ arguments: Arguments, _ console: Console) async throws {
    (resources, options) = try await offload("list") { [resources, options, operands] in
      var options = options
      try options.readPatterns(arguments, for: operands, areHere: true)
      return (resources + (arguments.has(.filesFrom) ? [.files(listed: try arguments.listedPaths())] : []), options)
    }
    let pipes = try await offload("check") { [resources, options] in try Resource.check(resources, options: options) }
    readOnce = readOnce ?? pipes.first.map { "\"\($0)\"" }
    guard !options.followsLinks, !options.archives, arguments[.as]?.names != [] else { return }
    console.tellOfLinks(among: operands.filter { !pipes.contains($0) && !$0.meansContents })
  }

  func check(peerCount: Int) throws(Failure) {
    guard let readOnce, peerCount > 1 else { return }
    throw .usage("\(readOnce) can go to only one peer", hint: "Save it to a file first, or use tee.")
  }

  /// Returns its own name.
  private mutating func add(_ operand: BytePath, as name: BytePath?) throws(Failure) -> BytePath {
    var ownName = operand.components.last ?? "."
    if operand == "-" {
      ownName = "stdin"
      resources.append(.descriptor(Descriptor.standardInput.number, as: RawPath(path: name ?? "stdin")))
    } else if operand.hasScheme("http") || operand.hasScheme("https") {
      // The message leaves the URL out, since it may hold a password.
      guard let text = String(validating: operand.bytes, as: UTF8.self), let url = Resource.url(typed: text, as: name)
      else { throw .usage("source \(resources.count + 1) is not a valid URL") }
      ownName = url.ownName ?? "/"
      resources.append(url.resource)
    } else if operand.remoteParts != nil, !operand.exists, !options.removesSources {
      throw Failure(
        .source, "the sender cannot read \"\(operand)\": No such file or directory",
        hint: "To fetch from an ssh peer, use `p2pcp get`.")
    } else if ["ftp", "sftp", "ssh", "s3"].contains(where: operand.hasScheme) {
      throw .usage("source \(resources.count + 1) is a URL, but not http or https")
    } else {
      resources.append(.file(RawPath(path: operand), as: name.map(RawPath.init(path:))))
    }
    return ownName
  }
}

extension BytePath {
  /// For the new name of a single file in scp's spelling. scp would write through these, and here they would be replaced.
  func refuseLinkOrDevice(hint: String = "Name an ordinary file.") throws(Failure) {
    guard let kind = fileKind(), kind == .link || kind == .special else { return }
    throw .usage(
      "\"\(self)\" is a link, a device or a pipe, and a copy would take its place",
      hint: hint)
  }
}

extension Console {
  /// scp follows a link that is named.
  func tellOfLinks(among paths: [BytePath]) {
    let links = paths.filter { $0.fileKind() == .link && !(paths.count == 1 && $0.isLatestSnapshot) }
    guard let first = links.first else { return }
    say("\(first)\(links.count > 1 ? " and \(links.count - 1) more" : ""): sent as a link; -L sends its contents.")
  }
}
