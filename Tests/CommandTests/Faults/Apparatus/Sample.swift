import Foundation
import TestSupport

/// A folder of seeded files to send, which knows what each name may hold at the receiver.
struct Sample {
  struct Audit {
    var whole: Set<String> = []
    /// Names that hold neither their file nor its older version, and names that should not be there.
    var wrong: [String] = []
    /// Older versions that are neither under their names nor backed up.
    var lost: [String] = []
  }

  static let name = "sample"

  private let site: Site
  private var files: [String: Data] = [:]
  private var older: [String: Data] = [:]

  init(in site: Site, smallFiles: Int, largeFiles: Int) throws {
    self.site = site
    var random = SeededGenerator(seed: 7)
    for number in 0..<smallFiles + largeFiles {
      let size = random.number(in: number < largeFiles ? 1.mebibytes + 1...3.mebibytes : 0...20.kibibytes)
      let (path, contents) = ("\(Self.name)/\(number % 5)/\(number % 3)/file\(number)", random.bytes(size))
      try site.files.write(path, contents)
      files[path] = Data(contents)
    }
  }

  var paths: Set<String> { Set(files.keys) }
  var size: Int { files.values.reduce(0) { $0 + $1.count } }

  /// Empties the inbox, and puts in it an older version of about every `nth` file.
  mutating func resetInbox(outdating nth: Int, using random: inout SeededGenerator) throws {
    for folder in ["inbox/" + Self.name, "inbox/.p2pcp-backups"] where site.files.exists(folder) {
      try FileManager.default.removeItem(atPath: site.files[folder])
    }
    older = [:]
    for (path, contents) in files.sorted(by: { $0.key < $1.key }) where random.number(in: 1...nth) == 1 {
      let version = contents.prefix(contents.count / 2) + random.bytes(random.number(in: 8...100))
      try site.files.write("inbox/" + path, Array(version))
      older[path] = version
    }
  }

  func audit() throws -> Audit {
    var (audit, preserved) = (Audit(), Set<String>())
    let root = site.files["inbox/" + Self.name]
    for below in (try? FileManager.default.subpathsOfDirectory(atPath: root)) ?? [] where below.contains("file") {
      let (path, contents) = (Self.name + "/" + below, try Data(contentsOf: URL(filePath: root + "/" + below)))
      if contents == files[path] {
        audit.whole.insert(path)
      } else if contents == older[path] {
        preserved.insert(path)
      } else {
        audit.wrong.append(path)
      }
    }
    // After the listing, since a receiver that still runs makes a backup before it replaces the file.
    let runs = (try? FileManager.default.contentsOfDirectory(atPath: site.files["inbox/.p2pcp-backups"])) ?? []
    audit.lost = older.keys.filter { path in
      let kept = runs.compactMap { try? Data(site.files.read("inbox/.p2pcp-backups/\($0)/\(path)")) }
      if kept.contains(where: { $0 != older[path] }) { audit.wrong.append(path) }
      return !preserved.contains(path) && kept.isEmpty
    }
    return audit
  }
}
