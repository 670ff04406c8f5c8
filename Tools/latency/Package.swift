// swift-tools-version: 6.0
import PackageDescription

let package = Package(
  name: "latency",
  dependencies: [.package(name: "p2pcp", path: "../..")],
  targets: [.executableTarget(name: "latency", dependencies: [.product(name: "PeerTransfer", package: "p2pcp")])]
)
