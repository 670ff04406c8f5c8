import P2PSystem
import P2PWire

/// Unless the user asks for the source's modes, nobody gains access to a name by what arrives under it.
extension Destination {
  /// The mode and time that a file gets here.
  package func attributes(_ sent: Attributes, over existing: FileStatus?) -> Attributes {
    guard rules.modes == nil else { return sent.with(mode: rules.modes?.files) }
    guard let existing, existing.kind == .file else { return sent.with(mode: mode(ofNew: sent.mode)) }
    return sent.with(mode: narrowed(sent.mode, without: 0o066 & ~existing.mode))
  }

  func mode(ofNew sent: UInt16) -> UInt16 { narrowed(sent, without: rules.umask & 0o002) }

  /// A mode says whom it lets in only together with a group and an ACL, so a finished file takes those of the one that
  /// it will replace. If it cannot have that group, its own gets only what everybody had.
  func passOnAccess(of existing: FileStatus, named name: Name, in folder: TargetFolder, to file: StagedFile) throws {
    guard rules.modes == nil, existing.kind == .file, let own = try file.folder.status(of: file.path), own.kind == .file
    else { return }
    let (old, new) = (try folders.open(folder).metadata(of: name.path), file.folder.metadata(of: file.path))
    let list = Result { try old.accessList() }
    let hasList = (try? list.get() == new.accessList()) == true
    guard own.group != existing.group || !hasList else { return }
    var mode = own.mode
    let hasGroup = own.group == existing.group || (try? new.setOwner(nil, group: existing.group)) != nil
    if !hasList, (try? new.setAttribute(Ownership.Attribute.access, to: list.get()?.value)) == nil {
      mode = old.modeWithoutAccessList(mode)
    }
    if !hasGroup { mode = mode.groupAsOthers }
    do { try new.setMode(mode) } catch { if !folder.volume.traits.lacksFeature(error) { throw error } }
  }

  /// A folder that has been made for the contents of a source lets in nobody whom that source keeps out.
  package func narrow(_ folder: TargetFolder, to mode: UInt16) throws {
    guard hasMade(folder), folder.status != nil, rules.modes == nil, !rules.isDryRun else {
      return
    }
    do {
      let handle = try open(folder)
      try handle.setMode(handle.status().mode & (mode | 0o7700), on: folder.traits)
    } catch { throw Fault(writing: "to its folder", error) }
  }

  private func narrowed(_ mode: UInt16, without bits: UInt16) -> UInt16 {
    guard !rules.setsModes, mode & bits != 0 else { return mode }
    losses.withLock { $0.insert(.widerModes) }
    return mode & ~bits
  }
}
