import P2PSystem
import PeerTransfer

/// What `send` was asked to send, checked as far as it can be without a peer.
struct SendSources {
  private(set) var resources: [Resource] = []
  private(set) var options = SendOptions()
  /// Names the transfer beside its bar.
  private(set) var title = ""
  /// Names a source that cannot be read again: not for a second peer, and not to resume. All are known after `load`.
  private(set) var readOnce: String?

  /// Checks only the command line, and so never waits.
  init(_ arguments: Arguments) throws(Failure) {
    let (operands, lists) = (arguments.operands, arguments.all(.filesFrom))
    readOnce = operands.contains("-") ? "standard input" : nil
    guard !operands.isEmpty || !lists.isEmpty else {
      throw .usage("there is nothing to send", hint: "Usage: p2pcp send SOURCE... --to PEER [OPTION...]")
    }
    let input: [BytePath] = ["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]
    guard (operands + lists + arguments.all(.excludeFrom)).count(where: input.contains) <= 1 else {
      throw .usage("standard input (-) can be read only once")
    }
    guard !arguments.has(.as) || (operands.count == 1 && lists.isEmpty) else {
      throw .usage("--as names a single source", hint: "--into puts several in one folder.")
    }
    guard !arguments.has(.null) || !lists.isEmpty else { throw .usage("-0 applies only to --files-from") }

    options.folder = arguments[.into].map(RawPath.init(path:))
    options.followsLinks = arguments.has(.followLinks)
    options.comparesContents = arguments.has(.checksum)
    options.isDryRun = arguments.has(.dryRun)
    for operand in operands { try add(operand, as: arguments[.as]) }
    if operands.isEmpty { title = "files" }
    if operands.count > 1 { title += " +\(operands.count - 1)" }
  }

  /// Reads the lists, and makes sure that every source is there.
  mutating func load(_ arguments: Arguments, _ console: Console) async throws {
    (resources, options) = try await offload("list") {
      [resources, options, given = arguments.given, hasNULs = arguments.has(.null)] in
      var (resources, options) = (resources, options)
      var (patterns, lists): ([AnySequence<ArraySlice<UInt8>>], [AnySequence<BytePath>]) = ([], [])
      for (option, value) in given {
        if option == .exclude {
          patterns.append(AnySequence([value.bytes]))
        } else if option == .excludeFrom {
          patterns.append(try ListFile(reading: value.expandingHome, allowsNUL: false).patterns())
        } else if option == .filesFrom {
          lists.append(try ListFile(reading: value.expandingHome, allowsNUL: hasNULs).paths(separatedByNUL: hasNULs))
        }
      }
      options.compileExcludes(patterns.joined())
      if !lists.isEmpty { resources.append(.files(listed: lists.joined())) }
      return (resources, options)
    }
    let pipes = try await offload("check") { [resources, options] in try Resource.check(resources, options: options) }
    readOnce = readOnce ?? pipes.first.map { "\"\($0)\"" }
    // Other tools follow a link that is typed with a slash, and a shell's completion adds one.
    for operand in arguments.operands where operand.bytes.last == .slash && !options.followsLinks {
      let bare = BytePath(operand.bytes.dropLast())
      guard (try? LinuxHandle.workingFolder.status(of: bare))?.kind == .link else { continue }
      console.say("\"\(bare)\" is a link, and is sent as one. To send the folder that it points to, add -L.")
    }
  }

  func check(peerCount: Int) throws(Failure) {
    guard let readOnce, peerCount > 1 else { return }
    throw .usage("\(readOnce) can go to only one peer", hint: "Save it to a file first, or use tee.")
  }

  private mutating func add(_ operand: BytePath, as name: BytePath?) throws(Failure) {
    var ownName = operand.components.last?.description ?? "."
    if operand == "-" {
      ownName = "stdin"
      resources.append(.descriptor(Descriptor.standardInput.number, as: RawPath(path: name ?? "stdin")))
    } else if operand.hasScheme("http") || operand.hasScheme("https") {
      // The message leaves the URL out, since it may hold a password.
      guard let text = String(validating: operand.bytes, as: UTF8.self), let url = Resource.url(typed: text, as: name)
      else { throw .usage("source \(resources.count + 1) is not a valid URL") }
      ownName = url.ownName?.description ?? "/"
      resources.append(url.resource)
    } else if ["ftp", "sftp", "ssh", "s3"].contains(where: operand.hasScheme) {
      throw .usage("source \(resources.count + 1) is a URL, but not http or https")
    } else {
      resources.append(.file(RawPath(path: operand), as: name.map(RawPath.init(path:))))
    }
    if title.isEmpty { title = name.flatMap { $0 == "." ? nil : $0.description } ?? ownName }
  }
}
