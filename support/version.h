#ifndef TG_SUPPORT_VERSION_H
#define TG_SUPPORT_VERSION_H

#define TG_VERSION "0.1.0"

#endif
