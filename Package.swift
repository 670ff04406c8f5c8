// swift-tools-version: 6.0
import PackageDescription

let package = Package(
  name: "p2pcp",
  products: [],
  targets: [
    .target(name: "P2PSystem", dependencies: ["CLinux"]),

    .target(name: "CLinux"),

    .target(name: "TestSupport", dependencies: ["P2PSystem"], path: "Tests/TestSupport"),
    .testTarget(name: "UnitTests", dependencies: ["TestSupport", "P2PSystem"]),
  ]
)

for target in package.targets where [.regular, .executable].contains(target.type) && !target.name.hasPrefix("C") {
  target.swiftSettings = [.enableUpcomingFeature("ExistentialAny")]
}
