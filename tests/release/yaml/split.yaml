# The keys that only the splitter has.
count: 3
write: parts
force: true
