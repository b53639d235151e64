#include "alloc/environment.h"

#include "dump/base/quiet_write.h"
#include "dump/base/units.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void apply(const char *name, int name_length, const char *value, struct settings *settings) {
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &SETTINGS[i];
        if (strncmp(name, setting->name, name_length) != 0 || setting->name[name_length])
            continue;
        // Unit files and manifests set a variable to nothing to mean that it is not set.
        if (!text_is(value, "") && !setting->parse(value, settings))
            warn_user(SETTING_PREFIX "%s=%.200s is ignored: expected %s", setting->name, value,
                      setting->expected);
        return;
    }
    warn_user(SETTING_PREFIX "%.*s is not a setting, and is ignored", name_length, name);
}

// Not getenv, which a program such as bash defines for itself.
void settings_from_environment(struct settings *settings) {
    settings_set_defaults(settings);
    // A set-uid program must not write files for whoever started it, who chooses its variables and
    // its directory, and can send it signals.
    if (getauxval(AT_SECURE)) {
        settings->signal = 0;
        return;
    }
    for (char **variable = environ; *variable; variable++) {
        const char *name = *variable + strlen(SETTING_PREFIX), *equals = strchr(*variable, '=');
        if (equals && strncmp(*variable, SETTING_PREFIX, strlen(SETTING_PREFIX)) == 0)
            apply(name, (int)(equals - name), equals + 1, settings);
    }
}
