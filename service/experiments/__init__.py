"""The experiments of the three papers that Roadcast implements."""
