"""Every finding's code, default severity and message template. Codes are stored and published, so never rename one."""

from enum import Enum, auto
from typing import Literal, Self

type Status = Literal["ok", "review", "withheld", "error"]

OVERRULED_TEMPLATE = "Measured despite this doubt: {message}"
VIEW_TEMPLATE = "{view}: {message}"
_SINGLE_VIEW_PREFIX = "The EF is from the {view_name} view alone, because "


class FindingCode(Enum):
    """A member's value is its name in lower case, as in `reason_codes`."""

    severity: Status
    template: str

    def __new__(cls, code: str, severity: Status = "review", template: str = "") -> Self:
        member = object.__new__(cls)
        member._value_, member.severity, member.template = code, severity, template
        return member

    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name.lower()

    @classmethod
    def _missing_(cls, code: object) -> "FindingCode":
        """A later release may store a code that this one lacks."""
        return cls.UNCLASSIFIED

    # fmt: off
    # The image and the view.
    BLANK_CLIP = auto(), "withheld", "The clip is blank: it shows no ultrasound picture. Check how it was exported."
    NOISE = auto(), "withheld", "The clip shows noise, and no ventricle. Check how it was exported."
    NOT_APICAL = auto(), "withheld", (
        "No left ventricle was found as an apical view shows it. Parasternal and subcostal views, M-mode and spectral"
        " Doppler give no EF: use an apical four-chamber or two-chamber clip."
    )
    BORDER_HIDDEN_BY_CONTRAST = auto(), "withheld", (
        "The cavity is brighter than its wall, as with contrast, and its border was not found. Trace it by hand."
    )
    NO_BORDER = auto(), "withheld", (
        "No left ventricle was found for sure, though the view seems apical. Measure it anyway and correct the "
        "outlines."
    )
    THREE_CHAMBER_VIEW = auto(), "review", (
        "This looks like an apical three-chamber view, whose outline runs into the outflow tract. Use a four-chamber "
        "or two-chamber clip if there is one."
    )
    MIRRORED_OR_THREE_CHAMBER = auto(), "review", (
        "The ventricle is on the left, as in a three-chamber view, which the model often takes for a mirrored "
        "four-chamber one. If it is a four-chamber view, set the orientation and analyse again."
    )
    DIFFERENT_VIEWS = auto(), "withheld", (
        "These stills show different views, so they give no EF together. Use an end-diastolic and an end-systolic "
        "still of one view."
    )
    VIEWS_MAY_DIFFER = auto(), "review", "These frames seem to show different views. Check that all are of one view."
    LOW_CONFIDENCE = auto(), "review", "The model is unsure of the view or of the border. Check the outline."
    CONTRAST_AGENT = auto(), "review", (
        "The cavity is brighter than its wall, as with contrast. The model has seen no real contrast study."
    )
    COLOUR_FLOW = auto(), "review", "There is colour flow in the cavity, which hides its border."
    OUTSIDE_SECTOR = auto(), "review", "The ventricle leaves the sector, so part of its outline is a guess."
    TEMPORAL_INCONSISTENCY = auto(), "review", "The outline is unsteady."
    WALL_IN_SHADOW = auto(), "review", "Part of the wall is lost in shadow, so its outline is a guess."
    SHADOWED_BEATS_EXCLUDED = auto(), "ok", (
        "Beats whose wall is lost in shadow are left out of the mean. To count one, correct or include it."
    )

    # The masks, the volume curve and the beats.
    NO_VENTRICLE = auto(), "withheld", "No left ventricle was found. Use an apical four-chamber or two-chamber view."
    HEADER_MISMATCH = auto(), "ok", "{message}"
    SINGLE_STILL = auto(), "withheld", (
        "A single still has no EF, which needs an end-diastolic and an end-systolic frame."
    )
    TOO_FEW_OUTLINES = auto(), "withheld", (
        "The ventricle is outlined on only {outlined_count} of {frame_count} frames, too few to find beats. Name the "
        "end-diastolic and end-systolic frames to measure those."
    )
    NO_MOTION = auto(), "withheld", "The ventricle's size does not change: the clip is frozen, or shows no heartbeat."
    EXCESSIVE_JITTER = auto(), "withheld", "The outline jumps so much from frame to frame that no beat can be found."
    JITTER = auto(), "review", "The outline is unsteady from frame to frame."
    MISSING_OUTLINES = auto(), "review", "Not every frame has an outline."
    VOLUME_JUMP = auto(), "review", "The volume jumps from one frame to the next."
    BEAT_WITHOUT_OUTLINE = auto(), "review", "There is no outline on {frame_list}, so that beat has no EF."
    NO_EJECTION = auto(), "review", (
        "The volume at end-systole (frame {es_frame}) is not below that at end-diastole (frame {ed_frame}). Are the "
        "two swapped, or is the clip frozen?"
    )
    BEAT_ACROSS_DISCONTINUITY = auto(), "review", (
        "The depth, the zoom or the view changes between frames {first_frame} and {last_frame}, so their volumes "
        "cannot be compared. Choose two frames on the same side of the change."
    )
    NO_BEAT = auto(), "withheld", "No heartbeat was found in the volume curve."
    ALL_BEATS_EXCLUDED = auto(), "withheld", "Every beat is excluded, premature, or follows a premature one."
    INCOMPLETE_BEAT_EXCLUDED = auto(), "ok", (
        "The clip shows only part of the systole on {frame_list}, which is not in the mean."
    )
    BIGEMINY = auto(), "review", (
        "The rhythm is irregular: every other beat is premature (bigeminy). The EF is the mean of the other beats, "
        "which follow a pause and so eject more than usual."
    )
    TOO_FEW_IRREGULAR_BEATS = auto(), "review", (
        "The rhythm is irregular, so the EF needs the mean of five beats, but it has only {beat_count}."
    )
    IRREGULAR_RHYTHM = auto(), "ok", "The rhythm is irregular."
    BEATS_DISAGREE = auto(), "review", (
        "The beats disagree: their EF runs from {min_ef_percent:.0f} to {max_ef_percent:.0f}%."
    )
    IMPLAUSIBLE_EF = auto(), "review", "An EF above {limit_percent}% is rare. Check the outline at end-systole."
    DIASTOLIC_DIP = auto(), "review", (
        "Use a longer clip, or name the ED and ES frames. This clip shows no whole cycle, and the volume falls so "
        "little that this may be a dip within one diastole, and no systole."
    )
    TOO_FEW_FRAMES_PER_BEAT = auto(), "review", (
        "There are too few frames a beat to catch ED and ES, so the EF may be too low."
    )
    OUTLINE_AT_EDGE = auto(), "review", "The outline reaches the edge of the picture."
    FEW_BEATS = auto(), "ok", "The EF is from {beats}. In sinus rhythm, the guideline advises the mean of three beats."
    R_WAVES_USED = auto(), "ok", "End-diastole is set by the ECG's R wave."
    R_WAVES_UNUSED = auto(), "ok", "The ECG's R waves do not come when the ventricle is full, so they are not used."
    EDV_DRIFT = auto(), "review", (
        "The end-diastolic volume changes by {drift_percent:.0f}% between beats, as when the probe slides or the "
        "outline loses a wall. Exclude the beats whose view or outline is poor."
    )
    SYSTOLIC_REFILLING = auto(), "review", (
        "The volume rises again during a systole, as when a premature beat follows at once. Move that beat's ES to "
        "the end of the first fall, or exclude the beat."
    )
    LATE_START = auto(), "review", (
        "The clip starts just after end-diastole, so its first beat reads low. Exclude it to see by how much."
    )
    FRAGMENTED_MASK = auto(), "review", (
        "The mask has holes or several pieces on {frame_list}. Only the largest piece is measured, with its holes "
        "filled."
    )
    FORESHORTENING = auto(), "review", (
        "The apex moves towards the base in systole, as in a foreshortened view, so the EF may be too high."
    )
    UNKNOWN_PIXEL_SIZE = auto(), "ok", "The pixel size is unknown, so there are no volumes in millilitres."
    REJECTED_PIXEL_SIZE = auto(), "review", "{message}"
    IMPOSSIBLE_PIXEL_SIZE = auto(), "review", (
        "The pixel size from {origin} makes the ventricle {long_axis_mm:.3g} mm long, which is impossible, so there "
        "are no volumes in millilitres."
    )
    UNKNOWN_FRAME_TIMES = auto(), "ok", "The frame times are unknown, so there is no heart rate."
    CYCLE_CONFLICTS_WITH_HEADER = auto(), "review", (
        "The frame times give a heart rate of at most {max_rate_bpm:.0f} bpm, but the header says {header_bpm:.0f} "
        "bpm, so none is given. The EF does not depend on it."
    )
    NO_COMPLETE_CYCLE = auto(), "ok", "The clip shows no whole cycle, so there is no heart rate."
    IMPOSSIBLE_HEART_RATE = auto(), "review", (
        "The frame times give {rate_bpm:.0f} bpm, which is impossible, so no heart rate is given."
    )
    USER_RATE_CONFLICTS_WITH_HEADER = auto(), "review", (
        "The frame times give a heart rate of {rate_bpm:.0f} bpm, but the header says {header_bpm:.0f} bpm."
    )
    RATE_CONFLICTS_WITH_HEADER = auto(), "review", (
        "The frame times give a heart rate of {rate_bpm:.0f} bpm, but the header says {header_bpm:.0f} bpm, so none "
        "is given. The EF does not depend on it."
    )
    RATE_FROM_CLIP_LENGTH = auto(), "ok", "The heart rate assumes that the clip is exactly one cycle long."
    FILLING_ONLY = auto(), "review", (
        "Check the ED and ES frames, or use a longer clip. The clip holds no whole systole, so the EF is measured "
        "over the ventricle's filling, from ES to the next ED."
    )
    INCOMPLETE_SYSTOLE = auto(), "review", (
        "Use a longer clip if you have one. This one may start or end during its only systole, so the EF may be too "
        "low."
    )
    INCOMPLETE_FILLING = auto(), "review", (
        "Use a longer clip if you have one. This one shows only the ventricle's filling, and perhaps not all of it, "
        "so the EF may be too low."
    )
    NO_PEAK_RATES = auto(), "ok", "There are no peak ejection and filling rates, because {cause}."
    PAPER_RULES = auto(), "ok", "The paper's rules were used, which can pick a wrong apex and miss beats."
    NO_BEAT_BY_PAPER_RULES = auto(), "withheld", (
        "By the paper's rules, a beat needs two troughs 20 frames apart. This clip lacks them."
    )

    # Trimming and discontinuities.
    TRIMMED = auto(), "ok", "The header trims the clip to {frame_list}, so beats are taken only from those."
    PIXEL_SIZE_CHANGE = auto(), "ok", "The pixel size changes at {frame_list}. Each frame is measured with its own."
    ZOOM_CHANGE = auto(), "review", (
        "The depth or the zoom changes at {frame_list}, so no beat is measured across that change."
    )
    VIEW_CHANGE = auto(), "review", (
        "The clip cuts to another view at {frame_list}, so beats are taken only from {used_frame_list}."
    )
    PARTIAL_CALIBRATION = auto(), "review", (
        "The pixel size may hold for only a part of the clip, so there are no volumes in millilitres. To get them, "
        "export the part that you want as a clip of its own, and give its pixel size."
    )

    # A pair of views.
    SAME_VIEW = auto(), "review", "The two clips seem to show the same view. Use a four-chamber and a two-chamber clip."
    LONG_AXES_NOT_COMPARED = auto(), "ok", "Without both pixel sizes, the two long axes cannot be compared."
    LONG_AXES_DIFFER = auto(), "review", (
        "The two views' long axes differ by {difference_percent:.0f}%, so one is probably foreshortened."
    )
    NO_BIPLANE_EJECTION = auto(), "withheld", "The biplane volume does not fall in systole."
    DIFFERENT_STUDIES = auto(), "review", "The two clips are from different studies."
    UNVERIFIED_PATIENT = auto(), "withheld", (
        "The two clips are from different studies, and without their DICOM files there is no telling whether they are"
        " one patient's. Load both from their files, and pair them again."
    )
    SWAPPED_VIEWS = auto(), "review", (
        "The two clips seem to be swapped: the four-chamber one shows two chambers, and the other four."
    )
    DIFFERENT_PATIENTS = auto(), "withheld", "The two clips are from different patients: their {keyword} differs."
    VIEW_EFS_DIFFER = auto(), "review", (
        "The two views' EFs are far apart, {four_chamber_ef_percent:.0f} and {two_chamber_ef_percent:.0f}%. Check "
        "that both clips are from one patient and one examination, and check their outlines."
    )
    HEART_RATES_DIFFER = auto(), "review", (
        "The two clips' heart rates differ, {four_chamber_bpm:.0f} and {two_chamber_bpm:.0f} bpm, as between rest and"
        " stress. Pair clips of one stage."
    )

    # A study. The four SINGLE_VIEW codes are listed among its reasons, but do not change its status.
    SINGLE_VIEW_NO_OTHER_LOOP = auto(), "ok", _SINGLE_VIEW_PREFIX + "no {other_view_name} loop gives an EF."
    SINGLE_VIEW_COLOUR_FLOW = auto(), "ok", _SINGLE_VIEW_PREFIX + "the {colour_view_name} loops all show colour flow."
    SINGLE_VIEW_HEART_RATE = auto(), "ok", _SINGLE_VIEW_PREFIX + "no {other_view_name} loop has a like heart rate."
    SINGLE_VIEW_MISSING_CLIP = auto(), "ok", (
        _SINGLE_VIEW_PREFIX + "a result of an earlier release can be paired only while its clip can be found."
    )
    NO_LOOP_WITH_EF = auto(), "withheld", "No four-chamber or two-chamber loop gives an EF. {clip_name}: {cause}"
    NO_APICAL_LOOP = auto(), "withheld", (
        "None of the study's {file_count} files is a four-chamber or two-chamber loop that gives an EF."
    )
    LOOP_EFS_DIFFER = auto(), "review", (
        "The chosen {view_name} loop gives an EF of {ef_percent:.0f}%, and the other loops of that view "
        "{other_ef_percent:.0f}%. Check the outlines, and that all are of one stage."
    )
    UNREADABLE_FILES = auto(), "ok", (
        "{error_count} of the study's {file_count} files could not be read. results.csv says why."
    )

    # A stored result.
    NO_READING_BY_READER = auto(), "withheld", "There is no reading of this clip by {reader}."
    MASKS_NOT_MEASURED = auto(), "error", (
        "The masks were changed outside LVEFEstimator, and have not been measured. {cause}"
    )
    DAMAGED_RECORD = auto(), "error", "result.json is missing or damaged."

    # Messages that are written elsewhere.
    INPUT_ERROR = auto(), "error", "{message}"
    UNSUPPORTED_IMAGE = auto(), "withheld", "{message}"
    UNCLASSIFIED = auto(), "review", "{message}"
    # fmt: on
