"""What the command line picked, as the sections ask for it."""
import dataclasses


@dataclasses.dataclass
class Plan:
    build: object       # the column of build/libheaptally.so
    other_builds: list  # those of --also
    row_names: list     # empty for all
    column_names: list  # empty for all
    round_count: int    # None for each section's own

    def rounds(self, usual):
        return self.round_count or usual

    def wants(self, row_name):
        return not self.row_names or row_name in self.row_names

    def rows(self, rows):
        return [row for row in rows if self.wants(row.name)]

    def columns(self, columns):
        """Those that were picked, with their baselines. A build of --also is always picked."""
        picked = {*self.column_names, *(build.name for build in self.other_builds)}
        names = {name for column in columns if not self.column_names or column.name in picked
                 for name in (column.name, column.baseline)}
        names |= {column.baseline for column in columns if column.name in names}
        return [column for column in columns if column.name in names]

    def builds(self):
        return self.columns([self.build, *self.other_builds])
