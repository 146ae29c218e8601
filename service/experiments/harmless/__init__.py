"""The experiments of Xie et al.'s HARMLESS poster, and a fairer test for roads."""
