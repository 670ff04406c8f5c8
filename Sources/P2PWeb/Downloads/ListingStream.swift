import P2PStorage
import P2PSystem
import P2PWire

/// What a folder holds, as a line of JSON for each name. A name is percent-encoded, since it need not be UTF-8.
final class ListingStream: ResponseStream {
  private let walk: Walk
  private let timer: DiskTimer
  private var output = Backlog()

  init(_ plan: Walk.Plan, timer: DiskTimer) {
    (walk, self.timer) = (Walk(plan, folders: plan.makeFolderCache()), timer)
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    if output.count == 0 {
      while output.count < buffer.count, let step = try walk.next(noteProgress: timer.noteProgress) {
        try timer.noteProgress()
        guard let item = ListedItem(step, under: ""), item.failure == nil else { continue }
        let line = """
          {"href":"\(item.path.bytes.percentEncoded)","kind":"\(item.kind)","size":\(item.size),\
          "modified":"\(item.modified.rfc3339)"}

          """
        output.append(line.utf8)
      }
    }
    return output.move(to: buffer)
  }
}
