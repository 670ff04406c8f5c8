import P2PSystem
import P2PWire

/// Gathers what must reach the disk, and gets it there in as few waits as it can.
///
/// One `syncfs` serves thousands of files, but also waits for other programs' data. So a few are flushed one by one.
package struct Flush {
  private enum Item {
    case staged(StagedFile)
    case named(Name, TargetFolder)
    case folder(TargetFolder)
  }

  private struct Batch {
    let volume: Volume
    var items: [Item] = []
    var isWholesale: Bool { volume.traits.isNative && items.count > 16 }
  }

  private let destination: Destination
  private var batches: [Batch] = []
  private var folders: Set<ObjectIdentifier> = []

  package init(_ destination: Destination) { self.destination = destination }

  package mutating func add(_ file: StagedFile, for folder: TargetFolder) { add(.staged(file), on: folder.volume) }

  /// A file that was found there: the run that put it there may have died before it flushed.
  package mutating func add(existing name: Name, in folder: TargetFolder) {
    add(.named(name, folder), on: folder.volume)
  }

  /// The names in a folder, and with them the whole way to it.
  package mutating func add(namesIn folder: TargetFolder) {
    guard folder.status != nil, folders.insert(ObjectIdentifier(folder)).inserted else { return }
    add(.folder(folder), on: folder.volume)
    if let parent = folder.parent as? TargetFolder { add(namesIn: parent) }
  }

  private mutating func add(_ item: Item, on volume: Volume) {
    guard let index = batches.firstIndex(where: { $0.volume === volume }) else {
      return batches.append(Batch(volume: volume, items: [item]))
    }
    if !batches[index].isWholesale { batches[index].items.append(item) }
  }

  /// After a failure nothing that was added may be believed: a second flush can succeed with the data gone.
  package func run() throws {
    guard destination.rules.flushes, !destination.rules.isDryRun else { return }
    do {
      for batch in batches {
        var needsVolume = batch.isWholesale
        for item in batch.items where !batch.isWholesale {
          // A link cannot be opened, and neither can a file that its owner may not read.
          if let handle = try? open(item) { try handle.flush() } else { needsVolume = true }
        }
        if needsVolume { try batch.volume.top.flushVolume() }
      }
    } catch {
      throw Fault(writing: "its files to the disk", error)
    }
  }

  private func open(_ item: Item) throws -> any Handle {
    switch item {
    case .staged(let file): try file.openToRead()
    case .named(let name, let folder): try destination.open(existing: name, in: folder)
    case .folder(let folder): try destination.folders.open(folder)
    }
  }
}
