import P2PSystem
import P2PWire

/// What a destination has of one file. All of it is for a dry run, which makes no folder on the way and takes no lock.
extension Destination {
  /// What has the file's name now.
  package func status(at plan: SequentialFile.Plan) throws -> FileStatus? {
    try inspect(plan.name, in: folder(of: plan))
  }

  package func open(existingAt plan: SequentialFile.Plan) throws -> any Handle {
    try open(existing: plan.name, in: folder(of: plan))
  }

  /// The unfinished copy, which the caller must be the writer of.
  package func open(partOf plan: SequentialFile.Plan) throws -> any Handle {
    // A folder that was new when the file was begun had no stage of its own.
    for volume in sequence(first: try folder(of: plan).volume, next: \.outer) {
      let stage = try? volume.top.open(Name.stage.path, .folder(following: false))
      if let part = try? stage?.open(Stage.Key(plan.path).part, .read(following: false)) { return part }
    }
    throw SystemError.notFound
  }

  func folder(of plan: SequentialFile.Plan) throws -> TargetFolder {
    try plan.folder.reduce(root) { try enter($1, in: $0, nil) }
  }
}
