"""Reports, exports, vintages and alerts."""
